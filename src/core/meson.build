core_sources = files(
)
core = declare_dependency(
  link_with: static_library('core', core_sources, dependencies: base),
  dependencies: base,
)
