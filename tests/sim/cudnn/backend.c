// The backend API. Any descriptor finalizes, and a heuristic query gives SIM_ENGINES results.
#include "tests/sim/attributes.h"
#include "tests/sim/cudnn/library.h"

enum { ENGINEHEUR_RESULTS = 202 };

static size_t element_size(int type) {
    enum {
        HANDLE = 0,
        BOOLEAN = 2,
        INT64 = 3,
        DOUBLE = 5,
        VOID_PTR = 6,
        BACKEND_DESCRIPTOR = 15,
        CHAR = 24,
        FRACTION = 26
    };
    if (type == BOOLEAN || type == CHAR)
        return 1;
    if (type == FRACTION)
        return 16;
    return type == HANDLE || type == INT64 || type == DOUBLE || type == VOID_PTR || type == BACKEND_DESCRIPTOR ? 8 : 4;
}

int cudnnBackendCreateDescriptor(int descriptorType, struct attributes **descriptor) {
    ENTER(descriptor);
    *descriptor = attributes_new();
    return 0;
}

int cudnnBackendDestroyDescriptor(struct attributes *descriptor) {
    SIM_ENTER();
    attributes_free(descriptor);
    return 0;
}

int cudnnBackendSetAttribute(struct attributes *descriptor, int attributeName, int attributeType, int64_t elementCount,
                             const void *arrayOfElements) {
    ENTER(descriptor && arrayOfElements && elementCount >= 0 && elementCount <= 4096);
    attributes_set(descriptor, attributeName, arrayOfElements, elementCount * element_size(attributeType));
    return 0;
}

int cudnnBackendGetAttribute(struct attributes *descriptor, int attributeName, int attributeType,
                             int64_t requestedElementCount, int64_t *elementCount, void *arrayOfElements) {
    ENTER(descriptor && requestedElementCount >= 0);
    size_t size = element_size(attributeType);
    int64_t count =
        attributeName == ENGINEHEUR_RESULTS
            ? sim_setting("SIM_ENGINES", 1)
            : (int64_t)(attributes_get(descriptor, attributeName, arrayOfElements, requestedElementCount * size) /
                        size);
    if (elementCount)
        *elementCount = requestedElementCount && requestedElementCount < count ? requestedElementCount : count;
    return 0;
}

int cudnnBackendFinalize(struct attributes *descriptor) {
    ENTER(descriptor);
    return 0;
}

int cudnnBackendExecute(struct handle *handle, void *executionPlan, void *variantPack) {
    ENTER(handle && executionPlan && variantPack);
    return launch(handle);
}
