// libcurl verifies certificates and follows no redirect, unless it is told otherwise.
#include "push/http.h"

#include <curl/curl.h>

#include "base/cursor.h"
#include "base/number.h"
#include "base/text.h"

enum {
	TIMEOUT_S = 10,              // The default of both OpenTelemetry's exporters and Grafana's agent.
	REPLY_BYTES_KEPT = 64 << 10, // More than is shown, so that a secret which begins there is whole.
	REPLY_BYTES_SHOWN = 300,
	RETRY_AFTER_S_MAX = 3600, // Pyroscope refuses older profiles.
};

// clang-format off
enum {
	HTTP_OK = 200, HTTP_REDIRECT = 300, HTTP_CLIENT_ERROR = 400, HTTP_UNAUTHORIZED, HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND, HTTP_REQUEST_TIMEOUT = 408, HTTP_TOO_MANY_REQUESTS = 429, HTTP_SERVER_ERROR = 500,
	HTTP_NOT_IMPLEMENTED, HTTP_BAD_GATEWAY, HTTP_UNAVAILABLE, HTTP_GATEWAY_TIMEOUT
};
// clang-format on

struct http_client {
	const struct push_server *server;
	const _Atomic uint64_t *deadline_ns;
	CURL *curl;
	struct curl_slist *headers;
	struct cursor unsent;
	VECTOR(char) reply;
	char failure[CURL_ERROR_SIZE];
};

// NULL where the URL has no such part.
static char *url_part(CURLU *url, CURLUPart part, unsigned flags)
{
	char *text = NULL,
	     *copy = curl_url_get(url, part, &text, flags) == CURLUE_OK ? copy_string(text) : NULL;

	curl_free(text);
	return copy;
}

static bool take_url(struct push_server *server, CURLU *url, struct error *err)
{
	AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME, 0);
	AUTO_FREE char *user = url_part(url, CURLUPART_USER, 0);
	AUTO_FREE char *host = url_part(url, CURLUPART_HOST, 0);
	AUTO_FREE char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
	AUTO_FREE char *path = url_part(url, CURLUPART_PATH, 0);
	size_t length = path ? strlen(path) : 0, ending = strlen(server->format->path);

	if (!scheme || !path || (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
		return fail(err, "--push takes a URL that begins with http:// or https://, as in "
				 "http://localhost:4040");
	if (user)
		return fail(
			err,
			"every user of the machine could read a password in the URL of --push; give it in "
			"DWELL_PUSH_USER and DWELL_PUSH_PASSWORD");
	while (length && path[length - 1] == '/')
		path[--length] = '\0';
	if (length >= ending && strcmp(path + length - ending, server->format->path) == 0)
		path[length - ending] = '\0';

	AUTO_FREE char *whole_path = format_string("%s%s", path, server->format->path);
	curl_url_set(url, CURLUPART_PATH, whole_path, 0);
	server->url = url_part(url, CURLUPART_URL, 0);
	server->name = format_string("%s:%s", host, port);
	return true;
}

bool push_server_set_url(struct push_server *server, const char *url, struct error *err)
{
	CURLU *parsed = curl_url();

	curl_url_set(parsed, CURLUPART_URL, url, 0);

	bool is_valid = take_url(server, parsed, err);
	curl_url_cleanup(parsed);
	return is_valid;
}

void push_server_free(struct push_server *server)
{
	free(server->url);
	free(server->name);
	credentials_free(&server->credentials);
}

// libcurl sends a request again by itself if a kept connection dies without an answer. It cannot rewind a
// body that comes from a callback, so then it fails instead.
static size_t give_body(char *buffer, size_t item_size, size_t count, void *context)
{
	struct http_client *client = context;
	size_t size = MIN(item_size * count, cursor_left(&client->unsent));

	cursor_read(&client->unsent, buffer, size);
	return size;
}

static size_t take_reply(const char *bytes, size_t item_size, size_t count, void *context)
{
	struct http_client *client = context;

	vector_append(&client->reply, bytes, MIN(item_size * count, REPLY_BYTES_KEPT - client->reply.count));
	return item_size * count;
}

static int is_out_of_time(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
			  curl_off_t sent)
{
	(void)to_receive, (void)received, (void)to_send, (void)sent;
	return monotonic_ns() >= *((struct http_client *)context)->deadline_ns;
}

struct http_client *http_client_new(const struct push_server *server, const _Atomic uint64_t *deadline_ns,
				    struct error *err)
{
	CURL *curl = curl_easy_init();

	if (!curl) {
		error_set(err, "libcurl could not start");
		return NULL;
	}
	struct http_client *client = NEW(struct http_client);

	*client = (struct http_client){.server = server, .deadline_ns = deadline_ns, .curl = curl};
	for (const char *const *header = server->format->headers; *header; header++)
		client->headers = curl_slist_append(client->headers, *header);
	vector_for_each (header, &server->credentials.headers)
		client->headers = curl_slist_append(client->headers, *header);
	if (getenv("SSL_CERT_FILE"))
		curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
	curl_easy_setopt(curl, CURLOPT_URL, server->url);
	curl_easy_setopt(curl, CURLOPT_POST, 1L);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "dwell/" DWELL_VERSION);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); // Do not wait for a name server past the timeout.
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->failure);
	curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body);
	curl_easy_setopt(curl, CURLOPT_READDATA, client);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_out_of_time);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	return client;
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	curl_easy_cleanup(client->curl);
	curl_slist_free_all(client->headers);
	vector_free(&client->reply);
	free(client);
}

static enum post_result result_of_status(long status, const struct push_format *format)
{
	if (status < HTTP_REDIRECT)
		return POST_ACCEPTED;
	if (status == HTTP_REQUEST_TIMEOUT || status == HTTP_TOO_MANY_REQUESTS ||
	    status == HTTP_BAD_GATEWAY || status == HTTP_UNAVAILABLE)
		return POST_FAILED;
	if (status < HTTP_SERVER_ERROR || status == HTTP_NOT_IMPLEMENTED)
		return POST_REFUSED;
	// A proxy that has stopped waiting does not know what the server behind it did.
	return format->retries_server_errors && status != HTTP_GATEWAY_TIMEOUT ? POST_FAILED
									       : POST_UNCONFIRMED;
}

static void describe_reply(const struct http_client *client, long status, const char *reply,
			   struct error *problem)
{
	AUTO_FREE char *shown = credentials_hide(&client->server->credentials, reply, REPLY_BYTES_SHOWN);

	for (size_t length = strlen(shown); length && strchr("\r\n ", shown[length - 1]);)
		shown[--length] = '\0';
	error_set(problem, "HTTP status %ld%s%s", status, *shown ? ": " : "", shown);
	if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
		error_advise(problem,
			     "check DWELL_PUSH_TOKEN, or DWELL_PUSH_USER and DWELL_PUSH_PASSWORD, and "
			     "DWELL_PUSH_TENANT");
	else if (status == HTTP_NOT_FOUND || (status >= HTTP_REDIRECT && status < HTTP_CLIENT_ERROR))
		error_advise(problem, "check the URL and --push-format");
}

static struct post_outcome outcome_of_reply(struct http_client *client, long status)
{
	const struct push_format *format = client->server->format;
	struct post_outcome outcome = {.result = result_of_status(status, format)};
	AUTO_FREE char *refusal = outcome.result == POST_ACCEPTED && format->read_refusal
					  ? format->read_refusal(client->reply.items, client->reply.count)
					  : NULL;
	curl_off_t retry_after_s = 0;

	curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
	outcome.retry_after_ns = (uint64_t)MIN(MAX(retry_after_s, 0), RETRY_AFTER_S_MAX) * NS_PER_S;
	if (refusal)
		outcome.result = POST_REFUSED;
	vector_push(&client->reply, '\0');
	if (outcome.result != POST_ACCEPTED)
		describe_reply(client, status, refusal ?: client->reply.items, &outcome.problem);
	return outcome;
}

// libcurl 8.14 still wants to rewind at each later request. A copy has the handle's options but not its
// state.
static void renew_handle(struct http_client *client)
{
	CURL *fresh = curl_easy_duphandle(client->curl);

	if (fresh)
		curl_easy_cleanup(TAKE_AS(client->curl, fresh));
}

struct post_outcome http_post(struct http_client *client, const byte_vector *body)
{
	long status = 0;

	client->unsent = cursor_over(body->items, body->count);
	client->reply.count = 0;
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->count);

	CURLcode code = curl_easy_perform(client->curl);
	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status >= HTTP_OK)
		return outcome_of_reply(client, status);

	struct post_outcome outcome = {.result =
					       cursor_left(&client->unsent) ? POST_FAILED : POST_UNCONFIRMED};
	error_set(&outcome.problem, "%s",
		  code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_OPERATION_TIMEDOUT ? "no answer in time"
		  : code == CURLE_SEND_FAIL_REWIND ? "the connection was closed without an answer"
		  : *client->failure               ? client->failure
						   : curl_easy_strerror(code));
	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		error_advise(&outcome.problem,
			     "set SSL_CERT_FILE to a file with the certificate of the server's authority");
	if (code == CURLE_SEND_FAIL_REWIND)
		renew_handle(client);
	return outcome;
}
