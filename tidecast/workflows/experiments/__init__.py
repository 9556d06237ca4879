"""The commands that run a config many times: compare, sweep and audit."""
