# For FINN's own flow, with Vivado: finn build build.yaml $name.onnx
# meterpress has not run this build.
output_dir: finn_build
fpga_part: $part
synth_clk_period_ns: $period
folding_config_file: folding.json
standalone_thresholds: true
generate_outputs: [estimate_reports, stitched_ip, rtlsim_performance]
