protoc = find_program('protoc-c')
message_sources = []
message_headers = []
foreach name : ['device_plugin', 'node_calls', 'nri', 'ttrpc']
  generated = custom_target(name + '.pb-c',
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
  )
  message_sources += generated
  message_headers += generated[1]
endforeach

# As system headers, the generated ones are outside our warnings and lint.
messages = declare_dependency(
  link_with: static_library('messages', message_sources, dependencies: protobuf),
  sources: message_headers,
  include_directories: include_directories('.', is_system: true),
  dependencies: protobuf,
)
