# Stands in for Vivado under tclsh. Each command checks its options and files, and is recorded in
# calls.txt. SETUP and HOLD in the environment give the slacks; BITSTREAM is what gets written, in hex.
set calls [open calls.txt w]
set options {
    read_verilog {} add_files {} read_xdc {} synth_design {-top -part} opt_design {} place_design {}
    route_design {} report_utilization {-file} report_timing_summary {-file} write_bitstream {-force}
    get_timing_paths {-setup -hold -max_paths -to} get_property {} set_property {} get_clocks {}
    create_clock {-name -period} set_false_path {-to} get_pins {} get_ports {}
}
proc unknown {command args} {
    foreach argument $args {
        if {[regexp {^-[a-z]} $argument] && $argument ni [dict get $::options $command]} {
            error "$command has no option $argument"
        }
    }
    dict get $::options $command
    puts $::calls [concat $command $args]
    flush $::calls
    switch $command {
        read_verilog { foreach name [lindex $args 0] { close [open $name] } }
        read_xdc { source [lindex $args 0] }
        get_timing_paths { return $::env([string toupper [string range [lindex $args 0] 1 end]]) }
        get_property { return [lindex $args 1] }
        get_pins - get_ports - get_clocks { return [lindex $args 0] }
        write_bitstream {
            set file [open [lindex $args end] wb]
            puts -nonewline $file [binary decode hex $::env(BITSTREAM)]
            close $file
        }
    }
}
source [lindex $argv [lsearch $argv -source]+1]
