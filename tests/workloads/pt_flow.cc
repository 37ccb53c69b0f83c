// Short runs of each kind of control flow that a hardware trace must be followed through.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME extern "C" __attribute__((noinline))
#else
#define FRAME extern "C" __attribute__((noipa))
#endif

static volatile int sink;
static sigjmp_buf recovery;

FRAME void spin(int count)
{
	for (int i = 0; i < count; i++)
		sink = i % 3 ? sink + 1 : 0;
}

FRAME void tail_caller(int count)
{
	spin(count / 2);
	spin(count);
}

FRAME void recurse(int depth)
{
	static void (*volatile callback)(int) = tail_caller;

	depth ? recurse(depth - 1) : callback(20);
	spin(1);
	sink++;
}

FRAME int compare(const void *a, const void *b)
{
	spin(2);
	return *(const int *)a - *(const int *)b;
}

FRAME void *plain(void *)
{
	int numbers[12];

	for (int i = 0; i < 12; i++)
		numbers[i] = i * 7 % 12;
	for (int round = 0; round < 3; round++) {
		recurse(round * 40); // Deeper than the processor's own stack of returns.
		qsort(numbers, 12, sizeof(int), compare);
		sink = getppid();
	}
	return nullptr;
}

FRAME void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	sink++;
}

// Its trace repeats itself: first on one stack, and then on a growing one.
FRAME void repetition()
{
	for (int i = 0; i < 400; i++)
		descend(0);
	descend(400);
	sink++;
}

FRAME void threads()
{
	pthread_t workers[2];

	for (auto &worker : workers)
		pthread_create(&worker, nullptr, plain, nullptr);
	plain(nullptr);
	for (auto worker : workers)
		pthread_join(worker, nullptr);
}

FRAME void bail_out(int depth)
{
	spin(10);
	depth ? bail_out(depth - 1) : siglongjmp(recovery, 1);
	sink++;
}

FRAME void jumps()
{
	for (volatile int round = 0; round < 3; round++) {
		if (!sigsetjmp(recovery, 0))
			bail_out(4);
		tail_caller(30);
	}
}

struct Guard {
	~Guard()
	{
		spin(20);
	}
};

FRAME void thrower(int depth)
{
	Guard guard;

	if (!depth)
		throw depth;
	thrower(depth - 1);
}

FRAME void exceptions()
{
	try {
		thrower(1);
	} catch (int) {
		tail_caller(40);
	}
	sink++;
}

FRAME void handler(int number)
{
	tail_caller(30);
	if (number == SIGUSR1)
		raise(SIGUSR2);
	if (number == SIGSEGV)
		siglongjmp(recovery, 1);
	sink++;
}

FRAME void crash(volatile int *nowhere)
{
	*nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference): the fault is what is traced.
}

FRAME void signals()
{
	signal(SIGUSR1, handler);
	signal(SIGUSR2, handler);
	signal(SIGSEGV, handler);
	raise(SIGUSR1);
	tail_caller(30);
	if (!sigsetjmp(recovery, 1))
		crash(nullptr);
	tail_caller(30);
	sink++;
}

FRAME void forks()
{
	pid_t child = fork();

	plain(nullptr);
	if (!child)
		_exit(0);
	waitpid(child, nullptr, 0);
}

int main(int, char **arguments)
{
	for (char **name = arguments + 1; *name; name++) {
		if (!strcmp(*name, "plain"))
			plain(nullptr);
		if (!strcmp(*name, "repetition"))
			repetition();
		if (!strcmp(*name, "threads"))
			threads();
		if (!strcmp(*name, "jumps"))
			jumps();
		if (!strcmp(*name, "exceptions"))
			exceptions();
		if (!strcmp(*name, "signals"))
			signals();
		if (!strcmp(*name, "execs"))
			execv(name[1], name + 1);
		if (!strcmp(*name, "forks"))
			forks();
	}
	return 0;
}
