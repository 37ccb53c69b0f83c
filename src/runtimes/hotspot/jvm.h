// A running HotSpot: its memory, and the layout of its data as its own tables describe it.
#pragma once

#include "runtimes/jit_reader.h"

// What is taken from the tables: a field's offset, a static field's address, or without `::` a type's size.
// Each row has the first and last version that needs it, and the names that it has had.
#define JVM_FIELDS(X)                                                                                        \
	X(MAJOR_VERSION, 0, 99, "Abstract_VM_Version::_vm_major_version")                                    \
	X(FLAGS, 11, 25, "JVMFlag::flags")                                                                   \
	X(FLAG_COUNT, 11, 25, "JVMFlag::numFlags")                                                           \
	X(FLAG_BYTES, 11, 25, "JVMFlag")                                                                     \
	X(FLAG_NAME, 11, 25, "JVMFlag::_name")                                                               \
	X(FLAG_ADDRESS, 11, 25, "JVMFlag::_addr")                                                            \
	X(COUNTERS, 11, 25, "PerfMemory::_prologue")                                                         \
	X(COUNTERS_FIRST, 11, 25, "PerfDataPrologue::entry_offset")                                          \
	X(COUNTERS_COUNT, 11, 25, "PerfDataPrologue::num_entries")                                           \
	X(COUNTER_SIZE, 11, 25, "PerfDataEntry::entry_length")                                               \
	X(COUNTER_NAME, 11, 25, "PerfDataEntry::name_offset")                                                \
	X(COUNTER_VALUE, 11, 25, "PerfDataEntry::data_offset")                                               \
	X(CODE_HEAPS, 11, 25, "CodeCache::_heaps")                                                           \
	X(LIST_LENGTH, 11, 25, "GrowableArrayBase::_len GenericGrowableArray::_len")                         \
	X(LIST_ITEMS, 11, 25, "GrowableArray<int>::_data")                                                   \
	X(HEAP_MEMORY, 11, 25, "CodeHeap::_memory")                                                          \
	X(HEAP_SEGMENT_MAP, 11, 25, "CodeHeap::_segmap")                                                     \
	X(HEAP_SEGMENT_SHIFT, 11, 25, "CodeHeap::_log2_segment_size")                                        \
	X(SPACE_START, 11, 25, "VirtualSpace::_low_boundary")                                                \
	X(SPACE_END, 11, 25, "VirtualSpace::_high_boundary")                                                 \
	X(BLOCK_BYTES, 11, 25, "HeapBlock")                                                                  \
	X(BLOCK_IS_USED, 11, 25, "HeapBlock::Header::_used")                                                 \
	X(BLOB_NAME, 11, 25, "CodeBlob::_name")                                                              \
	X(BLOB_SIZE, 11, 25, "CodeBlob::_size")                                                              \
	X(BLOB_FRAME_WORDS, 11, 25, "CodeBlob::_frame_size")                                                 \
	X(BLOB_FRAME_COMPLETE, 11, 25, "CodeBlob::_frame_complete_offset")                                   \
	X(BLOB_CODE, 11, 25, "CodeBlob::_code_begin CodeBlob::_code_offset")                                 \
	X(BLOB_MUTABLE_DATA, 25, 25, "CodeBlob::_mutable_data")                                              \
	X(BLOB_MUTABLE_SIZE, 25, 25, "CodeBlob::_mutable_data_size")                                         \
	X(BLOB_RELOCATION_SIZE, 25, 25, "CodeBlob::_relocation_size")                                        \
	X(NMETHOD_METHOD, 11, 25, "CompiledMethod::_method nmethod::_method")                                \
	X(NMETHOD_COMPILE_ID, 11, 25, "nmethod::_compile_id")                                                \
	X(NMETHOD_STUBS, 11, 25, "nmethod::_stub_offset")                                                    \
	X(NMETHOD_ORIGINAL_PC, 11, 25, "nmethod::_orig_pc_offset")                                           \
	X(NMETHOD_PCS, 11, 25, "nmethod::_scopes_pcs_offset")                                                \
	X(NMETHOD_SCOPES, 11, 25, "CompiledMethod::_scopes_data_begin nmethod::_scopes_data_offset")         \
	X(NMETHOD_METADATA, 11, 21, "nmethod::_metadata_offset")                                             \
	X(NMETHOD_DEPENDENCIES, 11, 21, "nmethod::_dependencies_offset")                                     \
	X(NMETHOD_IMMUTABLE_DATA, 25, 25, "nmethod::_immutable_data")                                        \
	X(NMETHOD_IMMUTABLE_SIZE, 25, 25, "nmethod::_immutable_data_size")                                   \
	X(PC_DESC_BYTES, 11, 25, "PcDesc")                                                                   \
	X(PC_DESC_OFFSET, 11, 25, "PcDesc::_pc_offset")                                                      \
	X(PC_DESC_SCOPE, 11, 25, "PcDesc::_scope_decode_offset")                                             \
	X(INTERPRETER, 11, 25, "AbstractInterpreter::_code")                                                 \
	X(QUEUE_BUFFER, 11, 25, "StubQueue::_stub_buffer")                                                   \
	X(QUEUE_BEGIN, 11, 25, "StubQueue::_queue_begin")                                                    \
	X(QUEUE_END, 11, 25, "StubQueue::_queue_end")                                                        \
	X(CODELET_BYTES, 11, 25, "InterpreterCodelet")                                                       \
	X(CODELET_SIZE, 11, 25, "InterpreterCodelet::_size")                                                 \
	X(CODELET_DESCRIPTION, 11, 25, "InterpreterCodelet::_description")                                   \
	X(CALL_STUB_RETURN, 11, 25, "StubRoutines::_call_stub_return_address")                               \
	X(METHOD_CONST, 11, 25, "Method::_constMethod")                                                      \
	X(CONST_BYTES, 11, 25, "ConstMethod")                                                                \
	X(CONST_POOL, 11, 25, "ConstMethod::_constants")                                                     \
	X(CONST_WORDS, 11, 25, "ConstMethod::_constMethod_size")                                             \
	X(CONST_FLAGS, 11, 25, "ConstMethod::_flags ConstMethod::_flags._flags")                             \
	X(CONST_CODE_SIZE, 11, 25, "ConstMethod::_code_size")                                                \
	X(CONST_NAME, 11, 25, "ConstMethod::_name_index")                                                    \
	X(POOL_BYTES, 11, 25, "ConstantPool")                                                                \
	X(POOL_CLASS, 11, 25, "ConstantPool::_pool_holder")                                                  \
	X(POOL_CACHE, 11, 25, "ConstantPool::_cache")                                                        \
	X(SOURCE_FILE, 11, 25,                                                                               \
	  "ConstantPool::_source_file_name_index InstanceKlass::_source_file_name_index")                    \
	X(CLASS_NAME, 11, 25, "Klass::_name")                                                                \
	X(CLASS_LOADER_DATA, 11, 25, "Klass::_class_loader_data")                                            \
	X(LOADER, 11, 25, "ClassLoaderData::_class_loader")                                                  \
	X(CLASS_POOL, 11, 25, "InstanceKlass::_constants")                                                   \
	X(CLASS_FIELDS, 11, 25, "InstanceKlass::_fields InstanceKlass::_fieldinfo_stream")                   \
	X(CLASS_FIELD_COUNT, 11, 17, "InstanceKlass::_java_fields_count")                                    \
	X(SYMBOL_LENGTH, 11, 25, "Symbol::_length")                                                          \
	X(SYMBOL_TEXT, 11, 25, "Symbol::_body")                                                              \
	X(THREAD_CLASS, 11, 25,                                                                              \
	  "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)] "                             \
	  "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]")                      \
	X(STRING_CLASS, 11, 25,                                                                              \
	  "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)] "                             \
	  "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]")                      \
	X(OOP_BASE, 11, 25,                                                                                  \
	  "CompressedOops::_base CompressedOops::_narrow_oop._base Universe::_narrow_oop._base")             \
	X(OOP_SHIFT, 11, 25,                                                                                 \
	  "CompressedOops::_shift CompressedOops::_narrow_oop._shift Universe::_narrow_oop._shift")          \
	X(CLASS_BASE, 11, 25,                                                                                \
	  "CompressedKlassPointers::_base CompressedKlassPointers::_narrow_klass._base "                     \
	  "Universe::_narrow_klass._base")                                                                   \
	X(CLASS_SHIFT, 11, 25,                                                                               \
	  "CompressedKlassPointers::_shift CompressedKlassPointers::_narrow_klass._shift "                   \
	  "Universe::_narrow_klass._shift")                                                                  \
	X(THREADS, 11, 25, "ThreadsSMRSupport::_java_thread_list Threads::_thread_list")                     \
	X(THREADS_LENGTH, 17, 25, "ThreadsList::_length")                                                    \
	X(THREADS_ITEMS, 17, 25, "ThreadsList::_threads")                                                    \
	X(THREAD_NEXT, 11, 11, "JavaThread::_next")                                                          \
	X(THREAD_OBJECT, 11, 25, "JavaThread::_threadObj")                                                   \
	X(THREAD_OS, 11, 25, "JavaThread::_osthread Thread::_osthread")                                      \
	X(THREAD_STACK_END, 11, 25, "JavaThread::_stack_base")                                               \
	X(THREAD_STACK_SIZE, 11, 25, "JavaThread::_stack_size")                                              \
	X(THREAD_MONITOR, 11, 25, "JavaThread::_current_pending_monitor Thread::_current_pending_monitor")   \
	X(THREAD_OWNER_ID, 25, 25, "JavaThread::_monitor_owner_id")                                          \
	X(THREAD_LOCKS, 21, 25, "JavaThread::_lock_stack")                                                   \
	X(LOCKS_FIRST, 21, 25, "LockStack::_base[0]")                                                        \
	X(LOCKS_END, 21, 25, "LockStack::_top")                                                              \
	X(MONITOR_OBJECT, 21, 25, "ObjectMonitor::_object")                                                  \
	X(OS_THREAD_ID, 11, 25, "OSThread::_thread_id")                                                      \
	X(MONITOR_OWNER, 11, 25, "ObjectMonitor::_owner")

enum jvm_field {
#define AS_ENUMERATOR(name, ...) JVM_##name,
	JVM_FIELDS(AS_ENUMERATOR)
#undef AS_ENUMERATOR
		JVM_FIELD_COUNT
};

// Its boolean options that change how its data is read.
enum jvm_flag {
	JVM_COMPRESSES_OOPS,
	JVM_COMPRESSES_CLASSES,
	JVM_HAS_COMPACT_HEADERS,
	JVM_USES_ZGC,
	JVM_HAS_GENERATIONAL_ZGC,
	JVM_DESCRIBES_ALL_CODE, // Its compilers record scopes between safepoints too.
	JVM_KEEPS_FRAME_POINTER,
	JVM_FLAG_KINDS
};

struct jvm {
	struct remote_memory memory;
	enum architecture architecture;
	uint32_t version;
	uint64_t fields[JVM_FIELD_COUNT];
	bool flags[JVM_FLAG_KINDS];
	// Addresses of variables that only a library with its full table of symbols gives; otherwise 0.
	uint64_t stub_list, return_barrier;
	uint64_t unloaded_classes; // The address of their count. 0 with -XX:-UsePerfData.
};

enum {
	JVM_WORD = 8,
	JVM_TEXT_BYTES = 1024,
	// Past this, what was read of a process is forgotten before the next walk. Within one walk, neither
	// its code nor its methods may take twice as much.
	JVM_KEPT_BYTES_MAX = 64 << 20,
};

// Where libjvm's variables are in the process. `find` gives 0 for one that it lacks.
struct jvm_symbols {
	uint64_t (*find)(void *context, const char *name, bool may_be_hidden);
	void *context;
};

// Fills in all but the architecture, once the process has made code. Returns NULL, or new text on why it
// cannot be read.
char *jvm_describe(struct jvm *jvm, struct remote_memory memory, struct jvm_symbols symbols);

static inline bool jvm_read(const struct jvm *jvm, uint64_t address, void *bytes, size_t size)
{
	return jvm->memory.read(jvm->memory.context, address, bytes, size) == size;
}

// An unsigned number of up to 8 bytes. 0 where it cannot be read.
static inline uint64_t jvm_number(const struct jvm *jvm, uint64_t address, size_t size)
{
	uint64_t value = 0;

	return jvm_read(jvm, address, &value, size) ? value : 0;
}

// The same for a field. A static one has an `object` of 0.
static inline uint64_t jvm_get(const struct jvm *jvm, uint64_t object, enum jvm_field field, size_t size)
{
	return jvm_number(jvm, object + jvm->fields[field], size);
}

// The same from a copy of the object.
static inline uint64_t jvm_get_copied(const struct jvm *jvm, struct cursor copy, enum jvm_field field,
				      size_t size)
{
	uint64_t value = 0;

	cursor_seek(&copy, copy.position + jvm->fields[field]);
	cursor_read(&copy, &value, size);
	return value;
}

static inline bool jvm_has_ended(const struct jvm *jvm)
{
	return jvm_get(jvm, 0, JVM_MAJOR_VERSION, sizeof(uint32_t)) != jvm->version;
}

// A C string, cut to fit. "" where it cannot be read.
void jvm_read_text(const struct jvm *jvm, uint64_t address, char *text, size_t size);
// A Symbol's text, cut to fit. False if it cannot be read, or is no name.
bool jvm_read_symbol(const struct jvm *jvm, uint64_t symbol, char text[JVM_TEXT_BYTES]);
// The same for an entry of a constant pool.
bool jvm_read_pool_symbol(const struct jvm *jvm, uint64_t pool, uint64_t index, char text[JVM_TEXT_BYTES]);
// The next number in UNSIGNED5, the encoding of scopes, lines and fields.
uint32_t jvm_decode_number(const struct jvm *jvm, struct cursor *in);
