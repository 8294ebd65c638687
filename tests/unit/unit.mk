# The round trip links the shim too, without the part that attaches it to libraries.
$(BUILD)/tests/unit/test_round_trip: $(BUILD)/obj/tests/unit/random_calls.o $(filter-out %/attach.o,$(SHIM_OBJS))

-include $(BUILD)/obj/tests/unit/random_calls.d
