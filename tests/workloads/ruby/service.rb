# A server with a pool of threads, and the fault that its argument names. Usage: service.rb PORT FAULT UPSTREAM-PORT
require "net/http"
require "socket"
require "timeout"

CACHE = Mutex.new

def rebuild_index = 3_000_000.times { nil }
def fetch_prices = Net::HTTP.get("127.0.0.1", "/", Integer(ARGV[2]))
def write_cache = sleep(0.02)
def update_cache = CACHE.synchronize { write_cache }
def back_off = sleep(0.02)

def respond(connection)
  case ARGV[1]
  when "upstream" then fetch_prices
  when "timeout" then Timeout.timeout(5) { fetch_prices }
  when "mutex" then update_cache
  when "sleep" then back_off
  end
  connection.write("done\n")
end

def serve(connection)
  respond(connection) while connection.gets
rescue SystemCallError
  nil
end

trap("INT") { exit! }
Thread.new { loop { rebuild_index } }.name = "rebuilder of the index" if ARGV[1] == "gvl"
accepted = Queue.new
8.times { |number| Thread.new { loop { serve(accepted.pop) } }.name = "worker-#{number}" }
listener = TCPServer.new("127.0.0.1", Integer(ARGV[0]))
loop { accepted << listener.accept }
