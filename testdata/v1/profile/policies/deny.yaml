# Only the name of this file is read.
