"""Decodes OTLP requests with OpenTelemetry's own bindings, and checks the rules of profiles.proto.

Each line of input is a request in hex. Each line of output is JSON with the fields of `stores.Profile`.
"""
import json
import sys

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceRequest


def check_dictionary(dictionary):
    """Each table starts with a zero value, and has no entry twice."""
    for field in dictionary.DESCRIPTOR.fields:
        entries = [entry if isinstance(entry, str) else entry.SerializeToString()
                   for entry in getattr(dictionary, field.name)]
        assert entries and not entries[0] and len(set(entries)) == len(entries), field.name


def samples_of(profile, dictionary):
    strings = dictionary.string_table
    assert strings[profile.sample_type.unit_strindex] == "nanoseconds" and profile.duration_nano and profile.period
    for sample in profile.samples:
        attributes = [dictionary.attribute_table[index] for index in sample.attribute_indices]
        labels = {strings[attribute.key_strindex]: attribute.value.string_value for attribute in attributes}
        locations = [dictionary.location_table[i] for i in dictionary.stack_table[sample.stack_index].location_indices]
        functions = [strings[dictionary.function_table[line.function_index].name_strindex]
                     for location in locations for line in location.lines]
        assert len(labels) == len(attributes)
        assert all(location.mapping_index < len(dictionary.mapping_table) for location in locations)
        (value,) = sample.values
        yield strings[profile.sample_type.type_strindex], labels, functions[::-1], value


def decode(encoded):
    request = ExportProfilesServiceRequest.FromString(encoded)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size <= 4 << 20
    check_dictionary(request.dictionary)
    (resource,) = request.resource_profiles
    (scope,) = resource.scope_profiles
    (start_ns,) = {profile.time_unix_nano for profile in scope.profiles}
    return ({attribute.key: attribute.value.string_value for attribute in resource.resource.attributes}, start_ns,
            [sample for profile in scope.profiles for sample in samples_of(profile, request.dictionary)])


for line in sys.stdin:
    print(json.dumps(decode(bytes.fromhex(line))))
