# Records every task under its rule's name, and supplies mem_mb and runtime from the rule's history.
# Include it anywhere in the Snakefile. It needs headroom_snakemake.py beside it.
from importlib import util as _headroom_util

_headroom_spec = _headroom_util.spec_from_file_location(
    "headroom_snakemake", str(workflow.current_basedir) + "/headroom_snakemake.py"
)
_headroom = _headroom_util.module_from_spec(_headroom_spec)
_headroom_spec.loader.exec_module(_headroom)
_headroom.install()
