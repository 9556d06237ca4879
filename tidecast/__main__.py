from tidecast.cli import app

app(prog_name="tidecast")
