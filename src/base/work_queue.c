// A list of jobs under one lock.
#include "base/work_queue.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "base/thread.h"

struct queued_job {
	void (*run)(void *job);
	void *job;
	size_t size;
	STAILQ_ENTRY(queued_job) link;
};

struct work_queue {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	STAILQ_HEAD(, queued_job) jobs;
	size_t used, capacity;
	bool is_closing;
};

static void *run_jobs(void *context)
{
	struct work_queue *queue = context;

	pthread_mutex_lock(&queue->lock);
	while (!queue->is_closing || !STAILQ_EMPTY(&queue->jobs)) {
		struct queued_job *next = STAILQ_FIRST(&queue->jobs);

		if (!next) {
			pthread_cond_wait(&queue->changed, &queue->lock);
			continue;
		}
		STAILQ_REMOVE_HEAD(&queue->jobs, link);
		pthread_mutex_unlock(&queue->lock);
		next->run(next->job);
		pthread_mutex_lock(&queue->lock);
		queue->used -= next->size;
		pthread_cond_broadcast(&queue->changed);
		free(next);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

struct work_queue *work_queue_start(size_t capacity, struct error *err)
{
	struct work_queue *queue = NEW(struct work_queue);

	*queue = (struct work_queue){
		.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .capacity = capacity};
	STAILQ_INIT(&queue->jobs);
	if (thread_start(&queue->thread, run_jobs, queue, err))
		return queue;
	free(queue);
	return NULL;
}

void work_queue_free(struct work_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->is_closing = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	free(queue);
}

void work_queue_add(struct work_queue *queue, void (*run)(void *job), void *job, size_t size)
{
	struct queued_job *queued = NEW(struct queued_job);

	*queued = (struct queued_job){.run = run, .job = job, .size = size};
	pthread_mutex_lock(&queue->lock);
	while (queue->used >= queue->capacity)
		pthread_cond_wait(&queue->changed, &queue->lock);
	queue->used += size;
	STAILQ_INSERT_TAIL(&queue->jobs, queued, link);
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

bool work_queue_is_full(struct work_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	bool is_full = queue->used >= queue->capacity;
	pthread_mutex_unlock(&queue->lock);
	return is_full;
}
