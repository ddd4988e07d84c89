#!/bin/sh
# OpenTSDB draws graphs through this, and its jar lacks it. Arguments: OUTPUT_FILE ERROR_FILE GNUPLOT_SCRIPT
exec gnuplot "$3" >"$1" 2>"$2"
