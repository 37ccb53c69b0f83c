# Makes the collector work, and prints the microseconds of CPU time that it took.
KEPT = Array.new(300_000) { |number| [number] }

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def tidy
  spent = 0
  while spent < 0.3
    start = cpu_time
    GC.start
    spent += cpu_time - start
    300_000.times { nil }
  end
  spent
end

puts tidy * 1e6
