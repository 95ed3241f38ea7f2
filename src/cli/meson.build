cli_sources = files(
  'daemon.c',
  'main.c',
  'scheduler.c',
  'plan.c',
  'run.c',
  'usage.c',
)
cli_dependencies = [
  kube,
  scheduler,
  plan,
  run,
]
