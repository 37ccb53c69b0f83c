// A list of requests under one lock, which is not held during a post.
#include "push/send_queue.h"

#include <sys/queue.h>

#include "base/number.h"
#include "base/thread.h"

static const uint64_t FIRST_BACK_OFF_NS = NS_PER_S, LONGEST_BACK_OFF_NS = 60 * NS_PER_S;
// At the end: how long to wait for each acceptance, and for all. systemd allows a unit 90 s to stop.
static const uint64_t PATIENCE_NS = 5 * NS_PER_S, FINISHING_NS_MAX = 30 * NS_PER_S;

struct queued_request {
	struct push_request request;
	STAILQ_ENTRY(queued_request) link;
};

struct send_queue {
	struct http_client *client;
	pthread_t thread;
	bool is_running;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	STAILQ_HEAD(, queued_request) requests;
	size_t bytes, capacity;
	struct push_status status;
	uint64_t back_off_ns;
	uint64_t next_try_ns, allowed_ns; // The second is when the server asked to be tried again.
	uint64_t finishing_since_ns;      // 0 until then.
	_Atomic uint64_t deadline_ns;
};

static struct queued_request *take_oldest(struct send_queue *queue)
{
	struct queued_request *oldest = STAILQ_FIRST(&queue->requests);

	STAILQ_REMOVE_HEAD(&queue->requests, link);
	queue->bytes -= oldest->request.body.count;
	return oldest;
}

static void settle(struct send_queue *queue, struct queued_request *queued, enum push_fate fate)
{
	queue->status.fates[fate].profiles++;
	queue->status.fates[fate].weight_ns += queued->request.weight_ns;
	queue->status.accepted_bytes += fate == FATE_ACCEPTED ? queued->request.body.count : 0;
	vector_free(&queued->request.body);
	free(queued);
}

static void drop_down_to(struct send_queue *queue, size_t bytes)
{
	while (!STAILQ_EMPTY(&queue->requests) && (queue->bytes > bytes || !bytes))
		settle(queue, take_oldest(queue), FATE_DROPPED);
}

// Waits differ by up to a half, so that a fleet does not come back all at once after an outage.
static void back_off(struct send_queue *queue, uint64_t retry_after_ns)
{
	uint64_t now_ns = monotonic_ns();

	queue->back_off_ns = MIN(MAX(2 * queue->back_off_ns, FIRST_BACK_OFF_NS), LONGEST_BACK_OFF_NS);
	queue->allowed_ns = now_ns + retry_after_ns;
	queue->next_try_ns = MAX(now_ns + queue->back_off_ns / 2, queue->allowed_ns) +
			     scatter(now_ns, queue->back_off_ns / 2);
}

static void take_outcome(struct send_queue *queue, struct queued_request *queued,
			 const struct post_outcome *outcome)
{
	static const enum push_fate fates[] = {[POST_ACCEPTED] = FATE_ACCEPTED,
					       [POST_REFUSED] = FATE_REFUSED,
					       [POST_UNCONFIRMED] = FATE_UNCONFIRMED};

	queue->status.is_failing = outcome->result != POST_ACCEPTED;
	if (queue->status.is_failing) {
		queue->status.problems++;
		queue->status.problem = outcome->problem;
	} else if (queue->finishing_since_ns) {
		queue->deadline_ns =
			MIN(monotonic_ns() + PATIENCE_NS, queue->finishing_since_ns + FINISHING_NS_MAX);
	}
	if (outcome->result == POST_FAILED || outcome->result == POST_UNCONFIRMED)
		back_off(queue, outcome->retry_after_ns);
	else
		queue->back_off_ns = 0;
	if (outcome->result != POST_FAILED) {
		settle(queue, queued, fates[outcome->result]);
		return;
	}
	STAILQ_INSERT_HEAD(&queue->requests, queued, link);
	queue->bytes += queued->request.body.count;
	drop_down_to(queue, queue->capacity);
}

static void wait_for(struct send_queue *queue, uint64_t duration_ns)
{
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + duration_ns;

	pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC,
			       &(struct timespec){(time_t)(end_ns / NS_PER_S), (long)(end_ns % NS_PER_S)});
}

// False once there will be nothing more to send in time.
static bool wait_for_turn(struct send_queue *queue)
{
	for (;;) {
		uint64_t now_ns = monotonic_ns();
		bool is_empty = STAILQ_EMPTY(&queue->requests);

		if (queue->finishing_since_ns &&
		    (is_empty || MAX(now_ns, queue->next_try_ns) >= queue->deadline_ns))
			return false;
		if (is_empty)
			pthread_cond_wait(&queue->changed, &queue->lock);
		else if (now_ns < queue->next_try_ns)
			wait_for(queue, queue->next_try_ns - now_ns);
		else
			return true;
	}
}

static void *send_requests(void *context)
{
	struct send_queue *queue = context;

	pthread_mutex_lock(&queue->lock);
	while (wait_for_turn(queue)) {
		struct queued_request *queued = take_oldest(queue);

		pthread_mutex_unlock(&queue->lock);
		struct post_outcome outcome = http_post(queue->client, &queued->request.body);
		pthread_mutex_lock(&queue->lock);
		take_outcome(queue, queued, &outcome);
	}
	drop_down_to(queue, 0);
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

struct send_queue *send_queue_start(const struct push_server *server, size_t capacity, struct error *err)
{
	struct send_queue *queue = NEW(struct send_queue);

	*queue = (struct send_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER,
				     .capacity = capacity,
				     .deadline_ns = UINT64_MAX};
	STAILQ_INIT(&queue->requests);
	queue->client = http_client_new(server, &queue->deadline_ns, err);
	queue->is_running = queue->client && thread_start(&queue->thread, send_requests, queue, err);
	if (queue->is_running)
		return queue;
	send_queue_free(queue);
	return NULL;
}

void send_queue_free(struct send_queue *queue)
{
	if (!queue)
		return;
	send_queue_finish(queue);
	http_client_free(queue->client);
	free(queue);
}

void send_queue_add(struct send_queue *queue, struct push_request request)
{
	struct queued_request *queued = NEW(struct queued_request);

	// Compression leaves spare room, which the bound would not count.
	request.body.capacity = request.body.count;
	request.body.items = reallocate(request.body.items, request.body.count, 1);
	queued->request = request;
	pthread_mutex_lock(&queue->lock);
	STAILQ_INSERT_TAIL(&queue->requests, queued, link);
	queue->bytes += request.body.count;
	drop_down_to(queue, queue->capacity);
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

void send_queue_finish(struct send_queue *queue)
{
	if (!TAKE_AS(queue->is_running, false))
		return;
	pthread_mutex_lock(&queue->lock);
	queue->finishing_since_ns = monotonic_ns();
	queue->deadline_ns = queue->finishing_since_ns + PATIENCE_NS;
	queue->next_try_ns = queue->allowed_ns;
	queue->back_off_ns = 0;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
}

struct push_status send_queue_status(struct send_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	struct push_status status = queue->status;
	pthread_mutex_unlock(&queue->lock);
	return status;
}
