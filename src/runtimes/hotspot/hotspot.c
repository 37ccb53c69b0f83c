// HotSpot, the Java virtual machine: what the names of its frames mean, and how its code is read.
#include "base/number.h"
#include "runtimes/hotspot/frame_links.h"
#include "runtimes/hotspot/methods.h"
#include "runtimes/hotspot/reader.h"
#include "runtimes/registry.h"

static const struct family_names families[] = {
	// It makes monitors and sleeps of condition variables, and has threads of its own.
	{FAMILY_RUNTIME_LOCK,
	 .user = "ObjectMonitor::enter ObjectMonitor::EnterI ObjectMonitor::ReenterI "
		 "ObjectMonitor::enter_* ObjectMonitor::reenter_internal "
		 "*ReentrantLock.lock *ReentrantLock.lockInterruptibly *ReadLock.lock *WriteLock.lock"},
	// A thread that cannot allocate asks for a collection, or queues behind one that has.
	{FAMILY_SAFEPOINT,
	 .user = "SafepointSynchronize::block VMThread::execute VMThread::wait_until_executed "
		 "MemAllocator::* JVM_GC GCLocker::*"},
	// Monitors, locks, sleeps and pauses all end in the same few calls of the C library.
	{FAMILY_WAIT_NAME,
	 .user = "ObjectMonitor::enter java.lang.Object.wait java.lang.Thread.sleep java.lang.Thread.join "
		 "*LockSupport.park* *ReentrantLock.lock* *ReadLock.lock *WriteLock.lock "
		 "SafepointSynchronize::block MemAllocator::allocate JVM_GC"},
	{FAMILY_RUNTIME_SLEEP, .user = "JVM_Sleep*"},
	{FAMILY_RUNTIME_IDLE,
	 .user = "CompileBroker::compiler_thread_loop GangWorker::loop WorkerThread::run "
		 "ConcurrentGCThread::run WatcherThread::run VMThread::run NMethodSweeper::sweeper_loop "
		 "*::service_thread_entry *::notification_thread_entry *::monitor_deflation_thread_entry "
		 "signal_thread_entry attach_listener_thread_entry JVM_WaitForReferencePendingList "
		 "*ThreadPoolExecutor.getTask *ThreadPoolExecutor::getTask *ForkJoinPool.awaitWork "
		 "*ForkJoinPool::awaitWork *ReferenceQueue.remove *ReferenceQueue::remove"},
	// Jetty's threads take turns to select and hand each other their jobs, which looks like contention.
	{FAMILY_RUNTIME_IDLE, .user = "*QueuedThreadPool$Runner.idleJobPoll *$ReservedThread.reservedWait "
				      "*$ReservedThread.waitForTask *.jetty.io.ManagedSelector.nioSelect"},
	{FAMILY_RUNTIME_CORE, .binaries = "libjvm*"},
	// It gives threads in native code up to 300 ms to return, as a selector's never does.
	{FAMILY_RUNTIME_EXIT, .user = "VM_Exit::*"},
	{FAMILY_WRAPPER, .user = "Java_java_* Java_jdk_* Java_sun_*"},
	{FAMILY_LIBRARY_NEED,
	 .user = "*FutureTask.awaitDone *FutureTask::awaitDone *CompletableFuture.waitingGet "
		 "*CompletableFuture::waitingGet *BlockingQueue.put *BlockingQueue::put"},
	{FAMILY_JOIN, .user = "Threads::destroy_vm java.lang.Thread.join java.lang.Thread::join"},
	{FAMILY_SYSTEM,
	 .user = "java.* jdk.* sun.* *$$Lambda.* stub:* Ljava/* Ljdk/* Lsun/* Interpreter call_stub "
		 "StubRoutines* " UNREAD_METHOD,
	 .binaries = "java libjvm* libjava* libjli* libnio* libnet.so"},
};

const struct runtime hotspot_runtime = {
	.name = "Java",
	.frame_families = {families, COUNT_OF(families)},
	.file_prefixes = (const char *const[]){"java", "libjvm.so", NULL},
	.count_sure_frames = hotspot_count_sure_frames,
	.open_jit_reader = hotspot_open_reader,
	.jit_names_advice =
		"run java with " FRAME_POINTER_FLAG " -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, "
		"or run `jcmd PID Compiler.perfmap` before the recording ends",
	.frame_pointer_advice = "run java with " FRAME_POINTER_FLAG,
};
