// Works out a site when its address is first met, and again when other code has taken that address.
#include "runtimes/hotspot/sites.h"

#include "base/number.h"
#include "base/text.h"
#include "runtimes/hotspot/scopes.h"

// There are about 280 codelets and 300 stubs.
enum { CODELETS_MAX = 2048, STUBS_MAX = 2048 };

struct codelet {
	struct elf_range code;
	bool is_method_entry;
};

// The tables do not describe this class, which is the same in every version that is read.
struct stub_code_desc {
	uint64_t next, group, name, start, end;
};

void jvm_code_clear(struct jvm_code *code)
{
	code_cache_clear(&code->cache);
	methods_clear(&code->methods);
	id_map_free(&code->sites);
	arena_free(&code->arena);
	vector_free(&code->codelets);
}

size_t jvm_code_bytes(const struct jvm_code *code)
{
	return code->cache.bytes + code->methods.bytes + code->sites.count * sizeof(struct code_site) +
	       code->sites.capacity * sizeof(struct id_entry);
}

// Instructions follow the header, at the next multiple of an alignment that depends on the version and the
// CPU. Nothing has been written to the gap.
static uint64_t skip_padding(const struct jvm *jvm, uint64_t address)
{
	uint8_t bytes[64] = {0};
	size_t skipped = 0;

	// On arm64 an instruction may begin with a zero, and the gap reads as whole instructions.
	if (jvm->architecture == ARCHITECTURE_ARM64)
		return address;
	jvm_read(jvm, address, bytes, sizeof(bytes));
	while (skipped < sizeof(bytes) && (!bytes[skipped] || (address + skipped) % JVM_WORD))
		skipped++;
	return address + skipped;
}

static void read_codelets(struct jvm_code *code)
{
	const struct jvm *jvm = &code->jvm;
	uint64_t queue = jvm_get(jvm, 0, JVM_INTERPRETER, JVM_WORD),
		 buffer = jvm_get(jvm, queue, JVM_QUEUE_BUFFER, JVM_WORD);
	uint64_t at = buffer + jvm_get(jvm, queue, JVM_QUEUE_BEGIN, sizeof(uint32_t)),
		 end = buffer + jvm_get(jvm, queue, JVM_QUEUE_END, sizeof(uint32_t));
	char description[BLOB_NAME_BYTES];

	for (uint64_t size; at < end && code->codelets.count < CODELETS_MAX; at += size) {
		size = jvm_get(jvm, at, JVM_CODELET_SIZE, sizeof(uint32_t));
		jvm_read_text(jvm, jvm_get(jvm, at, JVM_CODELET_DESCRIPTION, JVM_WORD), description,
			      sizeof(description));
		vector_push(
			&code->codelets,
			(struct codelet){{skip_padding(jvm, at + jvm->fields[JVM_CODELET_BYTES]), at + size},
					 starts_with(description, "method entry point")});
	}
}

static enum interpreter_phase find_phase(struct jvm_code *code, const struct blob *blob, uint64_t address)
{
	if (!code->codelets.count)
		read_codelets(code);
	vector_for_each (codelet, &code->codelets)
		if (elf_range_holds(codelet->code, address))
			return jvm_machine_code(&code->jvm)
				->find_phase(blob, &code->jvm, codelet->code, codelet->is_method_entry,
					     address);
	return PHASE_LEAVING;
}

static void name_stub(struct jvm_code *code, struct code_site *site, uint64_t address)
{
	const struct jvm *jvm = &code->jvm;
	struct stub_code_desc desc = {.next = starts_with(site->blob->name, "StubRoutines")
						      ? jvm_number(jvm, jvm->stub_list, JVM_WORD)
						      : 0};
	char name[BLOB_NAME_BYTES] = "";

	for (int i = 0; i < STUBS_MAX && !*name && desc.next && jvm_read(jvm, desc.next, &desc, sizeof(desc));
	     i++)
		if (address >= desc.start && address < desc.end) {
			site->stub = (struct elf_range){desc.start, desc.end};
			jvm_read_text(jvm, desc.name, name, sizeof(name));
		}
	site->id = methods_stub_id(&code->methods, *name ? name : site->blob->name);
}

// Between safepoints, the compilers do not say which inlined method an instruction came from. But code that
// runs straight into a loop's safepoint is in that loop.
static void name_method(struct jvm_code *code, struct code_site *site, uint64_t address, bool is_return,
			uint64_t time_ns)
{
	const struct jvm *jvm = &code->jvm;
	bool is_exact = (is_return && site->calls_java) || jvm->flags[JVM_DESCRIBES_ALL_CODE];

	if (!is_exact && site->path.loop_safepoint) {
		address = site->path.loop_safepoint;
		is_exact = true;
	} else if (!is_return) {
		address++; // A scope at the very address is that of the instruction before.
	}
	site->id = scopes_frame_id(site->blob, jvm, &code->methods, address, is_exact, time_ns);
}

static void describe_return(struct jvm_code *code, struct code_site *site, uint64_t address)
{
	const struct blob *blob = site->blob;
	const struct jvm *jvm = &code->jvm;

	site->follows_call = jvm_machine_code(jvm)->ends_in_call(blob, jvm, address, &site->call_target);
	if (blob->kind == BLOB_METHOD) {
		site->calls_java = scopes_describe(blob, jvm, address);
		site->is_deoptimized = !site->calls_java && address >= blob->stubs;
	} else if (blob->kind == BLOB_STUB) {
		code->call_stub_return =
			code->call_stub_return ?: jvm_get(jvm, 0, JVM_CALL_STUB_RETURN, JVM_WORD);
		code->return_barrier = code->return_barrier ?: jvm_number(jvm, jvm->return_barrier, JVM_WORD);
		site->calls_java = address == code->call_stub_return || address == code->return_barrier ||
				   (site->follows_call && starts_with(blob->name, "upcall"));
	} else {
		site->calls_java = blob->kind == BLOB_INTERPRETER ||
				   (blob->kind == BLOB_NATIVE_METHOD && site->follows_call);
	}
}

const struct code_site *sites_find(struct jvm_code *code, uint64_t address, bool is_return, uint64_t time_ns)
{
	const struct blob *blob = code_cache_find(&code->cache, &code->jvm, address, time_ns);
	struct code_site *site = blob ? id_map_find(&code->sites, address * 2 + is_return) : NULL;

	if (!blob || (site && site->blob == blob && (site->id || blob->kind == BLOB_INTERPRETER)))
		return site;
	if (!site)
		id_map_put(&code->sites, address * 2 + is_return,
			   site = arena_allocate(&code->arena, sizeof(*site)));
	*site = (struct code_site){.blob = blob, .stub = blob_code(blob)};
	if (is_return)
		describe_return(code, site, address);
	if (blob->kind == BLOB_INTERPRETER) {
		site->phase = find_phase(code, blob, address);
		return site;
	}
	if (!site->calls_java)
		site->path = jvm_machine_code(&code->jvm)->follow(blob, &code->jvm, address);
	if (blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD)
		name_method(code, site, address, is_return, time_ns);
	else
		name_stub(code, site, address);
	return site;
}
