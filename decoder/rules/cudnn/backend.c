#include "decoder/rules/cudnn/backend.h"

const struct object *backend_subject(const struct call *call, const char *types) {
    const struct object *object = call_object(call, "descriptor");
    return object_creation(object) && matches(types, object_backend_type(object)) ? object : NULL;
}

static const char *full_name(const char *attribute) {
    return text("CUDNN_ATTR_%s", attribute);
}

const struct call *backend_step(const struct object *object, const char *attribute) {
    return object_attribute_step(object, full_name(attribute));
}

struct value backend_value(const struct object *object, const char *attribute) {
    return object_attribute(object, full_name(attribute));
}

struct ints backend_ints(const struct object *object, const char *attribute) {
    return value_ints(backend_value(object, attribute));
}

static const struct object *finalized_part(const struct call *step, size_t element) {
    const struct object *part =
        step ? call_object_at(step, api_param_index(step->function, "arrayOfElements"), element) : NULL;
    const struct call *finalize = object_step(part, "cudnnBackendFinalize");
    return step && finalize && finalize->start <= step->start && object_creation(part) ? part : NULL;
}

const struct object *backend_part(const struct object *object, const char *attribute, size_t element) {
    return finalized_part(backend_step(object, attribute), element);
}

bool backend_tensor(const struct object *operation, const char *attribute, struct shape *shape) {
    const struct object *tensor = backend_part(operation, attribute, 0);
    struct ints dims = backend_ints(tensor, "TENSOR_DIMENSIONS"), strides = backend_ints(tensor, "TENSOR_STRIDES");
    if (!dims.count || dims.count > MOST_DIMS || strides.count != dims.count)
        return false;
    bool has_vectors = value_int(backend_value(tensor, "TENSOR_VECTOR_COUNT"), 0) > 1;
    *shape = (struct shape){.name = strrchr(attribute, '_') + 1,
                            .rank = dims.count,
                            .type = value_int(backend_value(tensor, "TENSOR_DATA_TYPE"), 0),
                            .format = has_vectors ? FORMAT_VECTORS : FORMAT_STRIDED};
    for (size_t i = 0; i < dims.count; i++) {
        if (dims.at[i] < 0 || strides.at[i] < 0)
            return false;
        shape->dims[i] = dims.at[i];
        shape->strides[i] = strides.at[i];
    }
    return true;
}

const struct object *backend_graph(const struct object *object) {
    enum { LONGEST_DESCENT = 6 };
    for (unsigned level = 0; object && level < LONGEST_DESCENT; level++) {
        if (same_text(object_backend_type(object), "OPERATIONGRAPH"))
            return object;
        /* A descriptor that a query filled is whatever the query's descriptor was about. */
        const struct object *next = call_object(object_step(object, "cudnnBackendGetAttribute"), "descriptor");
        const char *links = "ENGINEHEUR_OPERATION_GRAPH ENGINE_OPERATION_GRAPH ENGINECFG_ENGINE "
                            "EXECUTION_PLAN_ENGINE_CONFIG";
        for (const char *link; !next && (link = take_name(&links));)
            next = object_attribute_object(object, full_name(link), 0);
        object = next;
    }
    return NULL;
}

const struct object **backend_graph_tensors(const struct object *graph, size_t *count) {
    enum { MOST_TENSORS = 512 };
    const struct object **tensors = arena_allocate(&scratch, MOST_TENSORS * sizeof(void *));
    size_t operations = min_u64(backend_value(graph, "OPERATIONGRAPH_OPS").count, MOST_TENSORS);
    *count = 0;
    for (size_t i = 0; i < operations; i++) {
        const struct object *operation = backend_part(graph, "OPERATIONGRAPH_OPS", i);
        for (size_t s = 0; operation && s < operation->step_count && *count < MOST_TENSORS; s++) {
            const struct object *part = finalized_part(&operation->steps[s], 0);
            if (call_succeeded(&operation->steps[s]) && same_text(object_backend_type(part), "TENSOR"))
                tensors[(*count)++] = part;
        }
    }
    return tensors;
}

const struct convolution_attributes *backend_convolution(const struct object *operation) {
    static const struct convolution_attributes forms[] = {
        {"OPERATION_CONVOLUTION_FORWARD", "OPERATION_CONVOLUTION_FORWARD_", "X", "W", "Y"},
        {"OPERATION_CONVOLUTION_BACKWARD_DATA", "OPERATION_CONVOLUTION_BWD_DATA_", "DX", "W", "DY"},
        {"OPERATION_CONVOLUTION_BACKWARD_FILTER", "OPERATION_CONVOLUTION_BWD_FILTER_", "X", "DW", "DY"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (same_text(object_backend_type(operation), forms[i].type))
            return &forms[i];
    return NULL;
}
