#include "decoder/model/kernel.h"

#include "decoder/base/helper.h"
#include "decoder/base/text.h"
#include "decoder/model/incident.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LONGEST_DESCENT = 4, LONGEST_NAME = 110, MOST_DEMANGLED = 2000 };

static char *(*demangler)(const char *name, char *buffer, size_t *length, int *status);

/* A short mangled name can stand for an enormous one. */
static void demangle_in_child(const void *name) {
    setrlimit(RLIMIT_DATA, &(struct rlimit){512 * MIB, 512 * MIB});
    const char *plain = demangler(name, NULL, NULL, &(int){0});
    if (!plain || write(STDOUT_FILENO, plain, strnlen(plain, 16 * KIB)) < 0)
        _exit(1);
}

const char *demangled(const char *name) {
    static unsigned attempts;
    if (!starts_with(name, "_Z") || attempts >= MOST_DEMANGLED)
        return name;
    if (attempts++ == 0) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
        demangler = library ? (__typeof__(demangler))dlsym(library, "__cxa_demangle") : NULL;
    }
    const char *plain = demangler ? helper_run(demangle_in_child, name, 1) : NULL;
    attempts += plain ? 0 : MOST_DEMANGLED / 20; /* each failure may have cost a second */
    return plain ? plain : name;
}

static void remove_all(char *name, const char *noise) {
    for (char *found; (found = strstr(name, noise));)
        memmove(found, found + strlen(noise), strlen(found + strlen(noise)) + 1);
}

const char *kernel_short_name(const char *name) {
    char *plain = text("%s", demangled(name));
    remove_all(plain, "(anonymous namespace)::");
    plain += starts_with(plain, "void ") ? strlen("void ") : 0;
    int depth = 0;
    for (char *at = plain; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (*at == '(' && depth == 0 && at > plain) {
            *at = '\0';
            break;
        }
    }
    return shortened(plain, LONGEST_NAME);
}

const char *kernel_name(const struct object *kernel) {
    for (unsigned level = 0; level < LONGEST_DESCENT && object_creation(kernel); level++) {
        const struct call *creation = object_creation(kernel);
        if (has_arg(creation, "name"))
            return arg_text(creation, "name");
        kernel = call_object(creation, "kernel");
    }
    return NULL;
}

const char *launch_subject(const struct call *launch) {
    const char *name = kernel_name(call_object(launch, "f"));
    return name ? kernel_short_name(name) : call_is(launch, "cuGraphLaunch") ? "a CUDA graph" : "an unnamed kernel";
}

static struct value launch_value(const struct call *call, const char *name) {
    return has_arg(call, "config") ? value_field(arg_value(call, "config"), 0, name) : arg_value(call, name);
}

struct launch launch_of(const struct call *call) {
    struct launch launch = {.known = launch_value(call, "blockDimX").bytes != NULL,
                            .shared_bytes = value_int(launch_value(call, "sharedMemBytes"), 0),
                            .stream = (uint64_t)value_int(launch_value(call, "hStream"), 0)};
    for (int axis = 0; axis < 3; axis++) {
        launch.grid[axis] = value_int(launch_value(call, text("gridDim%c", 'X' + axis)), 0);
        launch.block[axis] = value_int(launch_value(call, text("blockDim%c", 'X' + axis)), 0);
    }
    return launch;
}

static const struct blob *image_blob(const struct call *load) {
    for (unsigned i = 0; i < load->function->param_count; i++)
        if (load->function->params[i].base == API_IMAGE)
            return record_blob(load->record, load->function, i);
    return record_blob(load->record, load->function, BLOB_IMAGE);
}

static const struct object *first_module_or_kernel(const struct call *call) {
    static const char *const names[] = {"f", "hfunc", "kernel", "func", "function", "hmod", "mod", "library", "lib"};
    const struct object *object = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !object; i++)
        object = call_object(call, names[i]);
    return object;
}

struct module_image call_module_image(const struct call *call) {
    const struct call *load = call;
    const struct object *module = NULL;
    for (unsigned level = 0; load && !call_is(load, "cuModuleLoad* cuLibraryLoad*"); level++)
        load = level < LONGEST_DESCENT ? object_creation(module = first_module_or_kernel(load)) : NULL;
    const struct blob *blob = load ? image_blob(load) : NULL;
    if (blob)
        return (struct module_image){(const void *)blob_bytes(blob), blob->size / sizeof(struct image_target),
                                     blob->truncated, load};
    size_t size;
    const struct note *late =
        module && call->incident ? notes_find(&call->incident->notes, "image", "object", module->id) : NULL;
    const void *targets = note_bytes(late, "targets", &size);
    return (struct module_image){targets, size / sizeof(struct image_target), note_int(late, "incomplete", 0), load};
}

const char *image_targets_text(const struct image_target *targets, size_t count) {
    const char *list = "";
    for (size_t i = 0; i < min_u64(count, 32); i++) {
        const struct image_target *target = &targets[i];
        const char *arch = text("%u%s", target->arch, target->suffix == 'a' ? "a" : target->suffix == 'f' ? "f" : "");
        list = joined(list, ", ",
                      target->kind == IMAGE_PTX
                          ? text("PTX %d.%d for compute_%s", target->ptx_version / 10, target->ptx_version % 10, arch)
                          : text("sm_%s", arch));
    }
    return list;
}
