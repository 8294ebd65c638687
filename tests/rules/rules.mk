.PHONY: rules-page

rules-page: $(BUILD)/gpushim
	$(BUILD)/gpushim rules --markdown >docs/rules.md
