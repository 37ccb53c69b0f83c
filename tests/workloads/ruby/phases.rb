# Computes and sleeps in methods of several kinds, and prints the microseconds that each took, as JSON.
require "json"
require "zlib"

SPENT = { "running" => {}, "blocked,runnable" => {} }.freeze

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(seconds)
  finish = cpu_time + seconds
  (1..5000).map { |number| number * number }.sum while cpu_time < finish
end

class Cart
  def initialize = spin(0.1)
  def total = spin(0.2)
end

def rows(out)
  spin(0.1)
  out << 1
end

def sort_key(item)
  spin(0.05)
  item
end

def compress
  data = (0..255).map(&:chr).join * 20_000
  finish = cpu_time + 0.2
  Zlib.deflate(data) while cpu_time < finish
end

def rest = sleep(0.3)

def timed(name, state = "running")
  clock = state == "running" ? Process::CLOCK_THREAD_CPUTIME_ID : Process::CLOCK_MONOTONIC
  start = Process.clock_gettime(clock)
  yield.tap { SPENT[state][name] = (Process.clock_gettime(clock) - start) * 1e6 }
end

sleep 0.1
cart = timed("initialize") { Cart.new }
timed("total") { cart.total }
timed("rest", "blocked,runnable") { rest }
timed("rows") { Enumerator.new { |out| rows(out) }.next } # It runs in a fiber.
timed("sort_key") { [1, 2].sort_by { |item| sort_key(item) } }
timed("compress") { compress }
sleep 0.1
puts JSON.dump(SPENT)
