sources += files(
  'call_json.c', 'check.c', 'config.c', 'diff.c', 'diff_text.c', 'export.c', 'import.c', 'inputs.c',
  'option_values.c', 'outline_text.c', 'product.c', 'reading.c', 'reading_options.c', 'record.c', 'record_options.c',
  'record_summary.c', 'report.c', 'report_hotspots.c', 'report_json.c', 'report_page.c', 'report_summary.c',
  'report_threads.c', 'report_tree.c', 'report_verdict.c', 'script.c', 'stacks.c', 'stacks_frames.c',
  'stacks_output.c', 'terminal.c', 'trace.c', 'trace_call.c', 'trace_summary.c', 'view.c',
)
