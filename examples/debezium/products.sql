ALTER TABLE shop.products ALTER COLUMN name SET NOT NULL;
ALTER TABLE shop.products ADD CONSTRAINT positive_price CHECK (price > 0);
