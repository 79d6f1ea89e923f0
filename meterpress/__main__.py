from meterpress.cli import run

run()
