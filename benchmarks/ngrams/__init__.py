"""The linear models' accuracy, time and memory, beside other libraries'."""
