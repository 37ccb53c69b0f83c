// Decodes references and classes in each of the forms that options give them.
#include "runtimes/hotspot/objects.h"

// Generational ZGC shifts an address left, to just above the one bit of its colour that is set among bits 12
// to 15.
uint64_t object_of_root(const struct jvm *jvm, uint64_t address)
{
	enum { REMAPPED_BITS = 0xf000 };
	uint64_t value = jvm_number(jvm, address, JVM_WORD);

	return jvm->flags[JVM_HAS_GENERATIONAL_ZGC] ? value >> __builtin_ffs((int)(value & REMAPPED_BITS))
						    : value;
}

static uint64_t widen(const struct jvm *jvm, uint64_t narrow, enum jvm_field base, enum jvm_field shift)
{
	return jvm_get(jvm, 0, base, JVM_WORD) + (narrow << (jvm_get(jvm, 0, shift, 1) % 32));
}

uint64_t object_of_field(const struct jvm *jvm, uint64_t address)
{
	return jvm->flags[JVM_COMPRESSES_OOPS]
		       ? widen(jvm, jvm_number(jvm, address, sizeof(uint32_t)), JVM_OOP_BASE, JVM_OOP_SHIFT)
		       : object_of_root(jvm, address);
}

uint64_t object_class(const struct jvm *jvm, uint64_t object)
{
	enum { COMPACT_CLASS_SHIFT = 42 };

	if (!jvm->flags[JVM_COMPRESSES_CLASSES])
		return jvm_number(jvm, object + JVM_WORD, JVM_WORD);
	return widen(jvm,
		     jvm->flags[JVM_HAS_COMPACT_HEADERS]
			     ? jvm_number(jvm, object, JVM_WORD) >> COMPACT_CLASS_SHIFT
			     : jvm_number(jvm, object + JVM_WORD, sizeof(uint32_t)),
		     JVM_CLASS_BASE, JVM_CLASS_SHIFT);
}
