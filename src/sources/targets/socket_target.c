// Turns a socket's state into a wait's target.
#include "sources/targets/socket_target.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"

static enum socket_role role_of(const struct socket_state *socket)
{
	switch (socket->side) {
	case SIDE_LISTENER:
		return socket->wants_output ? ROLE_UNKNOWN : ROLE_LISTENING;
	case SIDE_ACCEPTED:
		if (socket->wants_output && socket->has_sent)
			return ROLE_OWING_REPLY;
		if (socket->last_speaker != SPOKE_PEER)
			return ROLE_AWAITING_REQUEST;
		// A server that has never sent anything may have no replies to give.
		return socket->has_sent ? ROLE_OWING_REPLY : ROLE_UNKNOWN;
	case SIDE_CONNECTED:
		return socket->has_sent || socket->wants_output ? ROLE_AWAITING_REPLY : ROLE_UNKNOWN;
	default:
		return ROLE_UNKNOWN;
	}
}

// An abstract address begins with a NUL, which is written as `@`.
static void write_unix_name(const char *path, size_t size, char name[TARGET_NAME_BYTES])
{
	bool is_abstract = size && !path[0];

	snprintf(name, TARGET_NAME_BYTES, "%s%.*s", is_abstract ? "@" : "", (int)(size - is_abstract),
		 path + is_abstract);
}

static void write_inet_name(const struct socket_state *socket, char name[TARGET_NAME_BYTES])
{
	struct in6_addr address;
	char host[INET6_ADDRSTRLEN];

	memcpy(&address, socket->address, sizeof(address));
	bool is_mapped = socket->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
	bool is_v6 = socket->family == AF_INET6 && !is_mapped;
	inet_ntop(is_v6 ? AF_INET6 : AF_INET, socket->address + (is_mapped ? 12 : 0), host, sizeof(host));
	snprintf(name, TARGET_NAME_BYTES, is_v6 ? "[%s]:%u" : "%s:%u", host, socket->port);
}

struct raw_target socket_target(const struct socket_state *socket, const char *path, size_t path_size,
				char name[TARGET_NAME_BYTES])
{
	name[0] = '\0';
	if (socket->family == AF_UNIX)
		write_unix_name(path, path_size, name);
	else if (socket->port)
		write_inet_name(socket, name);
	return name[0] ? (struct raw_target){.kind = FOR_SOCKET, .role = role_of(socket), .name = name}
		       : (struct raw_target){0};
}
