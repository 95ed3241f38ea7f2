base_libraries = [math, xxhash, yyjson, yaml, curl, libevent]
base_sources = files(
  'alloc.c',
  'buffer.c',
  'clock.c',
  'csv.c',
  'document.c',
  'encoding.c',
  'error.c',
  'file.c',
  'json.c',
  'log.c',
  'map.c',
  'quantity.c',
  'random.c',
  'yaml_document.c',
)
base = declare_dependency(
  link_with: static_library('base', base_sources, include_directories: src_include, dependencies: base_libraries),
  include_directories: src_include,
  dependencies: base_libraries,
)
