// The loader calls the shim before any constructor, and instrumented code crashes until AddressSanitizer has started.
// This library is linked with -z initfirst, so it goes earlier still.
void __asan_init(void);

__attribute__((constructor)) static void start(void) {
    __asan_init();
}
