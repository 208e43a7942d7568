# `make bench` measures the installed build. BENCH names some of the measures: BENCH="c python".
.PHONY: bench
bench: install
	PYTHONPATH='$(abs_srcdir)/tests' $(PYTHON) -B -m bench --bindir '$(bindir)' \
		--libdir '$(libdir)' $(BENCH)
