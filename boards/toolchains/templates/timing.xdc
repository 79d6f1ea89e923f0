# The driver sets fabric clock 0 to @mhz MHz.
create_clock -name fclk0 -period @period [get_pins {ps7/FCLKCLK[0]}]
set_false_path -to [get_ports {leds[*]}]
