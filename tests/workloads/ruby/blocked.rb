# Blocks threads in code of many kinds, prints the frames that Ruby itself reports for them, and waits.
require "json"

NEVER = Mutex.new.lock

def block(*)
  NEVER.lock
end

class Account
  def initialize
    block(
      "the call has several lines"
    )
  end

  define_method(:balance) { block }
  def method_missing(*) = block
end

def recurse(depth) = depth.zero? ? block : recurse(depth - 1)
def größe = 大小
def 大小 = block

def a_name_that_is_much_too_long_for_its_bytes_to_be_kept_inside_the_object_in_the_older_versions
  block
end

JOBS = {
  "constructor" => -> { Account.allocate.send(:initialize) },
  "defined method" => -> { Account.allocate.balance },
  "missing method" => -> { Account.allocate.overdraft },
  "callback from C" => -> { (1..2).each_slice(1) { block } },
  "fiber" => -> { Fiber.new(blocking: true) { block }.resume },
  "deep" => -> { recurse(300) },
  "eval" => -> { eval("#{"rand\n" * 700}block", binding, "made up") },
  "queue" => -> { Queue.new.pop },
  "sleep" => -> { sleep 1000 },
  "pipe" => -> { ($pipe = IO.pipe).first.read(1) },
  "long name" => -> { a_name_that_is_much_too_long_for_its_bytes_to_be_kept_inside_the_object_in_the_older_versions },
  "wide characters in the name of a thread: größe" => -> { größe }
}.freeze

threads = JOBS.map { |name, job| Thread.new { job.call }.tap { |thread| thread.name = name } }
sleep 0.01 until threads.all?(&:stop?)
GC.compact
sleep 0.1
# From 3.4, a label has the method's class.
frames = ->(thread) { thread.backtrace_locations.map { |at| [at.label.sub(/\S+[#.](?=\S+$)/, ""), at.path, at.lineno] } }
puts JSON.dump(threads.to_h { |thread| [thread.native_thread_id, { name: thread.name, frames: frames[thread] }] })
$stdout.flush
$stdin.read
exit!
