EXTRA_DIST += tests/fuzz

.PHONY: fuzz
fuzz: config.h
	PYTHONPATH=$(srcdir)/tests $(PYTHON) -B -m fuzz --build . $(FUZZ)
