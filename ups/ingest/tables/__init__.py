"""Label tables: header, column roles and cell values."""
