# Before anything is compiled, checks that the compiler finds the libraries, and says how to get them.
$(COMMON_OBJS) $(SHIM_OBJS) $(DECODER_MAIN) $(DECODER_OBJS): | $(BUILD)/has-prerequisites

define LACKS_PREREQUISITES

gpushim needs a C compiler, uthash, and static zstd and Jansson. On Debian or Ubuntu:
  sudo apt-get install -y gcc libc6-dev libzstd-dev libjansson-dev uthash-dev
With a compiler but no root, `pip install .` fetches the libraries itself. See docs/install.md.
endef

$(BUILD)/has-prerequisites: export ADVICE = $(LACKS_PREREQUISITES)
$(BUILD)/has-prerequisites:
	@mkdir -p $(@D)
	@echo 'int main(void) { return 0; }' | $(CC) $(CPPFLAGS) $(LDFLAGS) \
	    -include zstd.h -include jansson.h -include uthash.h -x c - -x none $(DECODER_LIBS) -o $@ || \
	    { echo "$$ADVICE" >&2; exit 1; }
