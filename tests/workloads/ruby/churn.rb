# Keeps making, moving and freeing code. outer_N calls only inner_N, and both are in the file made_N.
finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + Float(ARGV[0])
number = 1000
while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
  number = 1000 + (number + 1) % 3000
  # A reader outside the process can name only code that lasts a while.
  calls = (number % 20).zero? ? 2000 : 50
  Object.new.instance_eval(<<~RUBY, "made_#{number}")
    def inner_#{number}
      count = 0
      count += 1 while count < 100
    end
    def outer_#{number}
      count = 0
      inner_#{number} while (count += 1) < #{calls}
    end
    outer_#{number}
  RUBY
  GC.compact if (number % 500).zero?
end
