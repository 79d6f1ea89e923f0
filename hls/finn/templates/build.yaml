# For FINN's own flow, with Vivado: finn build build.yaml $name.onnx
# meterpress has run its steps up to the estimates, and none that needs Vivado.
output_dir: finn_build
fpga_part: $part
synth_clk_period_ns: $period
specialize_layers_config_file: styles.json
folding_config_file: folding.json
standalone_thresholds: true
generate_outputs: [estimate_reports, stitched_ip, rtlsim_performance]
