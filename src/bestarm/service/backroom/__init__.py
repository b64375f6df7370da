"""Work that takes long: weights, analyses, pages and exports. It only reads, in other processes."""
