# One busy thread and 64 sleeping ones, each 50 distinct methods deep. Prints the seconds that the work took.
DEPTH = 50
def level0(&leaf) = leaf.call
(1...DEPTH).each { |number| eval("def level#{number}(&leaf) = level#{number - 1}(&leaf)") }

64.times { Thread.new { level49 { sleep } } }
sleep 0.3 # A profiler has attached by then.
level49 do
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  total = number = 0
  steps = Integer(ARGV[0])
  total += number * number % 7 while (number += 1) < steps
  puts Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end
