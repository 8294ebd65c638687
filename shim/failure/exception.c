/* Only functions of CPython's stable interface are used, so no version's layout matters. None of the job's own code is
 * run: a __str__ or a __repr__ could do anything. */
#include "shim/failure/exception.h"

#include "common/format/note.h"
#include "shim/os/loaded.h"
#include "shim/os/process.h"
#include "shim/os/system.h"
#include "shim/trace/clock.h"
#include "shim/trace/ring.h"

enum { LONGEST_MESSAGE = 2000, LONGEST_NAME = 300, MOST_FRAMES = 40, MOST_CAUSES = 3 };
enum { TAKES_NO_ARGUMENTS = 4 /* METH_NOARGS */, IS_CLASS = 1 << 9, IS_TEXT = 1 << 28 /* of Py_TPFLAGS */ };

typedef struct python_object object;

struct method {
    const char *name;
    object *(*function)(object *, object *);
    int flags;
    const char *help;
};

static struct {
    int (*Py_IsInitialized)(void);
    int (*Py_AddPendingCall)(int (*)(void *), void *);
    void (*Py_DecRef)(object *);
    object *(*Py_BuildValue)(const char *, ...);
    object *(*PyImport_ImportModule)(const char *);
    object *(*PyCFunction_NewEx)(struct method *, object *, object *);
    object *(*PyObject_CallFunctionObjArgs)(object *, ...);
    object *(*PyObject_GetAttrString)(object *, const char *);
    object *(*PyObject_Str)(object *), *(*PyObject_Type)(object *);
    object *(*PySys_GetObject)(const char *);
    object *(*PyTuple_GetItem)(object *, ssize_t);
    object *(*PyUnicode_AsEncodedString)(object *, const char *, const char *);
    const char *(*PyBytes_AsString)(object *);
    unsigned long (*PyType_GetFlags)(object *);
    long (*PyLong_AsLong)(object *);
    int (*PyErr_ExceptionMatches)(object *);
    void (*PyErr_Clear)(void);
    object **PyExc_ImportError, *_Py_NoneStruct;
} python;

/* ---- Reading. Each of these takes and gives NULL for what is missing or None, and leaves no error set. ---- */

/* A reference that was left over would keep the job's frames, and all that they hold, from being finalized. */
static object *held[32 * MOST_FRAMES];
static size_t held_count;

static object *hold(object *value) {
    python.PyErr_Clear();
    if (value && held_count < COUNT_OF(held))
        return (held[held_count++] = value) == python._Py_NoneStruct ? NULL : value;
    python.Py_DecRef(value);
    return NULL;
}

static void release_down_to(size_t count) {
    while (held_count > count)
        python.Py_DecRef(held[--held_count]);
}

static object *attribute(object *owner, const char *name) {
    return hold(owner ? python.PyObject_GetAttrString(owner, name) : NULL);
}

/* The one before keeps it alive. */
static object *next_step(object *traceback) {
    size_t before = held_count;
    object *next = attribute(traceback, "tb_next");
    release_down_to(before);
    return next;
}

static unsigned long type_flags(object *value) {
    object *type = python.PyObject_Type(value);
    unsigned long flags = python.PyType_GetFlags(type);
    python.Py_DecRef(type);
    return flags;
}

static void add_text(struct note_writer *notes, const char *key, object *value, size_t longest) {
    static char text[LONGEST_MESSAGE + 1];
    bool is_text = value && (type_flags(value) & IS_TEXT);
    object *bytes = is_text ? python.PyUnicode_AsEncodedString(value, "utf-8", "backslashreplace") : NULL;
    const char *whole = bytes ? python.PyBytes_AsString(bytes) : "";
    *(char *)mempcpy(text, whole, strnlen(whole, longest)) = '\0';
    note_add_text(notes, key, text);
    python.Py_DecRef(bytes);
    python.PyErr_Clear();
}

/* What str() gives, where that runs only the interpreter's own code; else the first argument. */
static object *message_of(object *exception, object *type) {
    object *arguments = attribute(exception, "args"), *first = NULL;
    bool is_plain = arguments && !attribute(attribute(type, "__str__"), "__code__");
    object *argument;
    for (ssize_t i = 0; arguments && (argument = python.PyTuple_GetItem(arguments, i)); i++) {
        first = first ?: argument;
        is_plain &= !(type_flags(argument) & IS_CLASS);
    }
    python.PyErr_Clear();
    return is_plain ? hold(python.PyObject_Str(exception)) : first;
}

static void describe(struct note_writer *notes, const char *kind, object *exception) {
    object *type = hold(python.PyObject_Type(exception));
    note_begin(notes, kind);
    add_text(notes, "type", attribute(type, "__name__"), LONGEST_NAME);
    add_text(notes, "message", message_of(exception, type), LONGEST_MESSAGE);
    note_add_int(notes, "ticks", (int64_t)clock_ticks());
}

/* The innermost ones, outermost first. */
static void describe_frames(struct note_writer *notes, object *traceback) {
    size_t depth = 0;
    for (object *step = traceback; step; step = next_step(step))
        depth++;
    for (object *step = traceback; step; step = next_step(step)) {
        if (depth-- > MOST_FRAMES)
            continue;
        object *code = attribute(attribute(step, "tb_frame"), "f_code"), *line = attribute(step, "tb_lineno");
        note_begin(notes, "exception_frame");
        add_text(notes, "file", attribute(code, "co_filename"), LONGEST_NAME);
        add_text(notes, "function", attribute(code, "co_name"), LONGEST_NAME);
        note_add_int(notes, "line", line ? python.PyLong_AsLong(line) : 0);
    }
}

static bool (*is_wanted)(void);

/* pytest and IPython also leave an exception in sys.last_value, but one that has not passed the outermost frame. */
static void describe_last_exception(void) {
    static uint8_t room[40 * KIB];
    object *exception = python.PySys_GetObject("last_value"), *traceback = attribute(exception, "__traceback__");
    if (!traceback || attribute(attribute(traceback, "tb_frame"), "f_back") || !is_wanted())
        return;
    struct note_writer notes = note_writer_for(room, sizeof room);
    describe(&notes, "exception", exception);
    describe_frames(&notes, traceback);
    for (unsigned i = 0; i < MOST_CAUSES; i++)
        if ((exception = attribute(exception, "__cause__") ?: attribute(exception, "__context__")))
            describe(&notes, "exception_cause", exception);
    environment_append(notes.bytes, notes.size);
    clock_calibrate();
}

static object *at_exit(object *self, object *arguments) {
    (void)self, (void)arguments;
    struct job_state saved = job_state_save();
    describe_last_exception();
    release_down_to(0);
    python.PyErr_Clear();
    job_state_restore(saved);
    return python.Py_BuildValue("");
}

/* ---- Registering ---- */

/* Runs on the main thread, between two instructions. An exception from a signal handler is passed on to the job. */
static int register_at_exit(void *unused) {
    (void)unused;
    static struct method method = {"gpushim", at_exit, TAKES_NO_ARGUMENTS, NULL};
    object *module = python.PyImport_ImportModule("atexit");
    if (!module && !python.PyErr_ExceptionMatches(*python.PyExc_ImportError))
        return -1;
    object *add = attribute(hold(module), "register");
    object *function = add ? hold(python.PyCFunction_NewEx(&method, NULL, NULL)) : NULL;
    if (function)
        hold(python.PyObject_CallFunctionObjArgs(add, function, NULL));
    release_down_to(0);
    return 0;
}

static bool take_interface(const struct elf_object *library, void *complete) {
    if (!elf_address(library, "Py_AddPendingCall"))
        return false;
    bool all = true;
#define TAKE(name) all &= (python.name = (__typeof__(python.name))elf_address(library, #name)) != NULL
    TAKE(Py_IsInitialized), TAKE(Py_AddPendingCall), TAKE(Py_DecRef), TAKE(Py_BuildValue), TAKE(PyImport_ImportModule);
    TAKE(PyCFunction_NewEx), TAKE(PyObject_CallFunctionObjArgs), TAKE(PyObject_GetAttrString), TAKE(PyObject_Str);
    TAKE(PyObject_Type), TAKE(PySys_GetObject), TAKE(PyTuple_GetItem), TAKE(PyUnicode_AsEncodedString);
    TAKE(PyBytes_AsString), TAKE(PyType_GetFlags), TAKE(PyLong_AsLong), TAKE(PyErr_ExceptionMatches), TAKE(PyErr_Clear);
    TAKE(PyExc_ImportError), TAKE(_Py_NoneStruct);
#undef TAKE
    *(bool *)complete = all;
    return true;
}

/* A forked child has its parent's exit handlers. */
void exception_watch(bool (*wanted)(void)) {
    static bool asked;
    bool complete = false;
    is_wanted = wanted;
    if (!asked)
        loaded_for_each_from_start_up(take_interface, &complete);
    if (complete && python.Py_IsInitialized())
        asked = python.Py_AddPendingCall(register_at_exit, NULL) == 0;
}
