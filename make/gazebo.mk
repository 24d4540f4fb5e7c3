# Gazebo from conda-forge, in an environment of its own (3 GB).

CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
GAZEBO_PACKAGES := python=3.11 gz-sim-python=10 gz-transport-python gz-msgs-python gz-math-python

.PHONY: gazebo
gazebo: .gazebo/.installed

# An environment that fails the import was cut short, and is made again.
.gazebo/.installed:
	@.gazebo/bin/python -c 'import gz.math, gz.sim, gz.transport' 2>/dev/null || { \
		test -n "$(CONDA)" || { echo 'Install micromamba, mamba or conda first.' >&2; exit 1; }; \
		rm -rf .gazebo; \
		"$(CONDA)" create --yes --prefix "$(CURDIR)/.gazebo" --override-channels \
			--channel conda-forge $(GAZEBO_PACKAGES); }
	.gazebo/bin/python -c 'import gz.math, gz.sim, gz.transport'
	@touch $@
