"""Problems for rules to learn."""
