# Records every task under its rule's name, and supplies mem_mb and runtime from the rule's history.
# Include it anywhere in the Snakefile. It needs headroom_snakemake.py beside it.
with open(str(workflow.current_basedir) + "/headroom_snakemake.py") as _headroom_file:
    _headroom = {"__name__": "headroom_snakemake"}
    exec(compile(_headroom_file.read(), _headroom_file.name, "exec"), _headroom)
_headroom["install"]()
