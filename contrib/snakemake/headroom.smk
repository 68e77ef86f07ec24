# Runs every shell rule under headroom, in the shell and with the prefix that the workflow has set so far.
# Include it on the Snakefile's last line.
import os


def use_headroom(folder):
    own = shell.get_executable() or "/bin/sh"
    if os.path.dirname(own) == folder:
        return
    os.environ["HEADROOM_SHELL"] = own
    prefix = shell._process_prefix  # shell.executable() would reset it
    shell.executable(os.path.join(folder, "bash" if os.path.basename(own) == "bash" else "sh"))
    shell._process_prefix = prefix


use_headroom(os.path.abspath(str(workflow.current_basedir)))
