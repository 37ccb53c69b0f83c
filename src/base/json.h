// A streaming JSON writer. Its output is valid UTF-8, and safe in a terminal and inside an HTML script.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

// Start with `struct json json = {.out = stream}`. A newline follows each top-level value.
struct json {
	FILE *out;
	unsigned depth;
	bool needs_comma;
};

// `key` names the member in an object, and is NULL in an array or at the top.
void json_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_array(struct json *json, const char *key);
void json_end_array(struct json *json);
// NULL is null. An invalid byte becomes the four characters `\xNN`.
void json_string(struct json *json, const char *key, const char *value);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_double(struct json *json, const char *key, double value);
// A whole array of numbers, in which JSON_NULL stands for null.
#define JSON_NULL UINT32_MAX
void json_numbers(struct json *json, const char *key, const uint32_t *values, size_t count);
// An array of `count` times a short value that is JSON already.
void json_repeated(struct json *json, const char *key, const char *value, size_t count);
// A value that is JSON already.
void json_verbatim(struct json *json, const char *key, const char *text, size_t size);
void json_bool(struct json *json, const char *key, bool value);

// An array with an object for each item of a vector. The body writes the members, and must not leave early.
#define json_for_each(item, vector, json, key)                                                               \
	JSON_AROUND(json_array(json, key), json_end_array(json), in_array_)                                  \
	vector_for_each (item, vector)                                                                       \
	JSON_AROUND(json_object(json, NULL), json_end_object(json), in_object_)
#define JSON_AROUND(before, after, flag) for (bool flag = ((before), true); flag; (after), (flag) = false)
