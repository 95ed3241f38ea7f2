cli_sources = files(
  'daemon.c',
  'main.c',
  'mps.c',
  'scheduler.c',
  'plan.c',
  'run.c',
  'usage.c',
)
cli_dependencies = [
  kube,
  mps,
  scheduler,
  plan,
  run,
]
