"""Running an exported script in a shell, without the test run's PYTHONPATH."""

import os
import subprocess


def run_shell_command(command, working_directory):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    process = subprocess.run(
        command, shell=True, cwd=working_directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_header_command(script_path):
    instruction, command = script_path.read_text(encoding="utf-8").splitlines()[:2]
    assert instruction == "# In the directory that holds this file, run:"
    return run_shell_command(command.removeprefix("# "), script_path.parent)
