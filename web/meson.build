# Modules are joined into one script in this order, so each comes after those that it imports.
modules = files('dom.js', 'format.js', 'parts.js', 'settings.js', 'palette.js', 'recording.js', 'dataset.js',
  'datasets.js', 'stacks.js', 'entries.js', 'range_weights.js', 'tally.js', 'processes.js', 'flame_tree.js', 'flame.js',
  'sortable_table.js', 'functions.js', 'function_panel.js', 'lists.js', 'histogram.js', 'hidden_matches.js', 'bars.js',
  'slice_panel.js', 'timeline.js', 'panel.js', 'header.js', 'verdict.js', 'toolbar.js', 'pickers.js', 'states.js',
  'recording_page.js', 'diff_page.js', 'main.js')

generated += custom_target('web', input: ['page.html', 'page.css', modules], output: 'web.c',
  command: [find_program('embed'), '@INPUT@'], depend_files: 'embed', capture: true)
