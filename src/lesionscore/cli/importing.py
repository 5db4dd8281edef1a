from lesionscore.cli import options

app = options.new_app()
