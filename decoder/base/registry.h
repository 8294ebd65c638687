/* Lists that the linker gathers, so that a new command or rule is one file and no edit elsewhere. */
#pragma once

/* Adds the address of `item` to `list`. */
#define REGISTER(list, item) __attribute__((used, section("gpushim_" #list))) static const void *item##_entry = &(item)

/* Declares the bounds of a list of pointers to `type`, for REGISTERED() and REGISTERED_COUNT(). */
#define DECLARE_REGISTRY(list, type) extern const type *__start_gpushim_##list[], *__stop_gpushim_##list[]
#define REGISTERED(list) __start_gpushim_##list
#define REGISTERED_COUNT(list) ((size_t)(__stop_gpushim_##list - __start_gpushim_##list))
