# Modules are joined into one script in this order, so each comes after those that it imports.
modules = files('dom.js', 'format.js', 'parts.js', 'settings.js', 'palette.js', 'recording.js', 'stacks.js',
  'tally.js', 'flame_tree.js', 'flame.js', 'functions.js', 'function_panel.js', 'rows.js', 'bars.js', 'timeline.js',
  'slice_panel.js', 'header.js', 'toolbar.js', 'states.js', 'recording_page.js', 'diff_page.js', 'main.js')

generated += custom_target('web', input: ['page.html', 'page.css', modules], output: 'web.c',
  command: [find_program('embed'), '@INPUT@'], depend_files: 'embed', capture: true)
