launcher_sources = files(
  'batch/batch.c', 'batch/block.c', 'batch/cluster.c', 'batch/console.c', 'batch/harvest.c',
  'batch/knowledge.c', 'batch/layout.c', 'batch/local.c', 'batch/log.c', 'batch/runner.c',
  'batch/task_notes.c', 'batch/tasks.c',
  'batch/attempt.c', 'batch/process_limit.c', 'batch/serve.c', 'batch/spool.c', 'batch/supervision.c',
  'job/background.c',
  'cli/attach.c', 'cli/batch.c', 'cli/batch_options.c', 'cli/commands.c', 'cli/completions.c', 'cli/doctor.c',
  'cli/export.c', 'cli/forget.c', 'cli/history.c', 'cli/hook.c', 'cli/import.c', 'cli/job_options.c',
  'cli/options.c', 'cli/plan.c', 'cli/policy.c', 'cli/predict.c', 'cli/replay.c', 'cli/report.c', 'cli/run.c',
  'cli/selection.c', 'cli/setup.c', 'cli/show.c', 'cli/sweep.c', 'cli/top.c',
  'describe/describe.c', 'describe/inputs.c', 'describe/node_type.c',
  'history/candidates.c', 'history/change.c', 'history/checkpoint.c', 'history/compact.c',
  'history/database.c', 'history/fields.c', 'history/fold.c', 'history/history.c', 'history/home.c',
  'history/pack.c', 'history/query.c', 'history/rows.c', 'history/runfile.c', 'history/shelf.c',
  'history/site.c', 'history/thin.c', 'history/trace_read.c', 'history/trace_write.c', 'history/unpack.c',
  'history/eviction.c',
  'history/import/cells.c', 'history/import/import.c', 'history/import/nextflow.c', 'history/import/pbs.c',
  'history/import/row.c', 'history/import/sacct.c', 'history/import/snakemake.c', 'history/import/swf.c',
  'history/import/table.c',
  'hook/controller.c', 'hook/escort.c', 'hook/mail.c', 'hook/plea.c', 'hook/rescue.c', 'hook/scout.c',
  'hook/ticket.c', 'hook/warden.c',
  'job/crew.c', 'job/enforce.c', 'job/finish.c', 'job/leftovers.c', 'job/pooling.c', 'job/run.c',
  'job/start.c', 'job/supervise.c',
  'launch/guardian.c', 'launch/handover.c', 'launch/launch.c', 'launch/luggage.c', 'launch/placement.c',
  'launch/signals.c',
  'meter/brake.c', 'meter/counters.c', 'meter/group_oom.c', 'meter/hierarchy.c', 'meter/meter.c', 'meter/nest.c',
  'meter/penalty.c', 'meter/sample.c', 'meter/tree.c', 'meter/wall.c',
  'os/array.c', 'os/clock.c', 'os/descriptors.c', 'os/draft.c', 'os/file.c', 'os/folder.c', 'os/machine.c',
  'os/process.c', 'os/random.c', 'os/spawn.c',
  'pool/budget.c', 'pool/entry.c', 'pool/pool.c', 'pool/share.c', 'pool/users.c',
  'predict/answer.c', 'predict/answer_json.c', 'predict/directives.c', 'predict/estimate.c',
  'predict/script.c', 'predict/survey.c', 'predict/words.c',
  'replay/engine.c', 'replay/series.c', 'replay/tally.c', 'replay/trial.c', 'replay/workload.c',
  'report/outcome.c',
  'report/account.c', 'report/chart.c', 'report/figures.c', 'report/grid.c', 'report/live.c', 'report/page.c',
  'report/sections.c', 'report/summary.c', 'report/svg.c', 'report/terminal.c', 'report/timeline.c',
  'report/verdict.c',
  'scheduler/inquiry.c', 'scheduler/notation.c', 'scheduler/ranks.c', 'scheduler/request.c',
  'scheduler/scheduler.c', 'scheduler/slurm.c', 'scheduler/slurm_limits.c',
  'site/confine.c', 'site/policy.c', 'site/policy_keys.c', 'site/rulebook.c', 'site/scope.c', 'site/setup.c',
  'site/sweep.c', 'site/syslog.c', 'site/table.c',
  'text/argv.c', 'text/json.c', 'text/lines.c', 'text/message.c', 'text/signal_names.c', 'text/units.c',
  'text/values.c',
  'watch/advice.c',
  'watch/archive.c', 'watch/closing.c', 'watch/deadline.c', 'watch/journal.c', 'watch/observer.c',
  'watch/pace.c', 'watch/remarks.c', 'watch/target.c', 'watch/terms.c', 'watch/watch.c',
)

launcher_include = include_directories('.')
launcher_libraries = [
  predictor,
  dependency('threads'),
  dependency('dl'),
  # Loaded only when a systemd scope is wanted: linking it would slow every start.
  dependency('libsystemd').partial_dependency(compile_args: true),
]

# Loading these as shared libraries is a quarter of a run's start, so archives are used where they exist.
foreach name : ['sqlite3', 'jansson', 'z', 'inih', 'cgroup', 'seccomp', 'csv']
  archive = cc.find_library(name, static: true, required: get_option('static_libraries'))
  launcher_libraries += archive.found() ? archive : cc.find_library(name)
endforeach

liblauncher = static_library('launcher', launcher_sources, include_directories: launcher_include,
  dependencies: launcher_libraries)
launcher = declare_dependency(link_with: liblauncher, include_directories: launcher_include,
  dependencies: launcher_libraries)
