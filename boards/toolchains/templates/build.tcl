# Builds meterpress.bit: vivado -mode batch -source build.tcl
cd [file dirname [file normalize [info script]]]
file delete meterpress.bit

proc fail {reason} {
    puts "ERROR: $reason; see timing.rpt"
    exit 1
}

read_verilog {meterpress_core.v meterpress_axi.v meterpress_top.v}
# Networks from hls4ml, if any: run build_prj.tcl in each of their folders first.
foreach network {@hls} {
    set made $network/project/solution/syn/verilog
    read_verilog [glob $made/*.v]
    foreach table [glob -nocomplain $made/*.dat] {
        add_files $table
    }
}
read_xdc pins.xdc
read_xdc timing.xdc
synth_design -top meterpress_top -part @part
opt_design
place_design
route_design
report_utilization -file utilization.rpt
report_timing_summary -file timing.rpt

# Without a clock nothing is timed, and that must not pass for met timing.
foreach check {setup hold} {
    set worst [get_timing_paths -$check -max_paths 1 -to [get_clocks fclk0]]
    if {[llength $worst] == 0} {
        fail "no path is timed on fclk0"
    }
    set slack [get_property SLACK $worst]
    if {![string is double -strict $slack] || $slack < 0} {
        fail "$check timing is missed, with a slack of $slack ns"
    }
}
write_bitstream -force meterpress.bit
