# frozen_string_literal: true

module Pushcm
  # Tells, from its instructions, whether a template neither reads nor leaves any state in Ruby.
  # The compiler then remembers what it rendered: see `renderings.py`.
  module Purity
    VALUE_CLASSES = [
      Array, Comparable, Enumerable, Enumerator, FalseClass, Float, Hash, Integer, MatchData,
      NilClass, Numeric, Range, Regexp, String, TrueClass
    ].freeze
    WATCHED = [*VALUE_CLASSES, Kernel, Object].freeze
    BY_CHANCE = %i[hash sample shuffle shuffle!].freeze
    OF_ANY_OBJECT = %i[! != !~ Array Float Integer String dup fail format freeze instance_of? is_a?
                       kind_of? nil? raise respond_to? sprintf].freeze
    # Each is pure, or asks the compiler, which then remembers nothing.
    OF_THE_SCOPE = %i[scope call_function function_versioncmp has_variable? lookupvar].freeze
    METHODS = (VALUE_CLASSES.flat_map { |owner| owner.instance_methods(false) } +
               OF_ANY_OBJECT + OF_THE_SCOPE - BY_CHANCE).freeze
    LITERAL_SYMBOLS = [*METHODS, :undef].freeze

    # A global, a class variable, a constant, or an instruction that leaves something behind.
    STATEFUL_WORD = /\A(\$|@@|(?!RUBY_EVENT_)[[:upper:]]|(once|defines?method|defineclass)\z)/.freeze
    CONSTANTS = VALUE_CLASSES.map { |owner| owner.name.to_sym }.freeze

    # A host whose code changes one of those methods may get other text from any template.
    module Watch
      def prepend(*)
        Purity.changed(self)
        super
      end

      private

      def method_added(name)
        Purity.changed(self) if METHODS.include?(name)
        super
      end
    end

    class << self
      def pure?(method)
        words = RubyVM::InstructionSequence.of(method).to_a.flatten
        called = words.grep(Hash).map { |call| call[:mid] }.compact
        # A symbol can name a method to call, as in `map(&:upcase)`.
        literals = words.each_cons(2).map { |before, word| word if before == :putobject }
        (called - METHODS).empty? && (literals.grep(Symbol) - LITERAL_SYMBOLS).empty? &&
          (words.grep(Symbol).uniq - CONSTANTS).grep(STATEFUL_WORD).empty?
      end

      def changed(owner)
        Pushcm.ask('core_changed') if Conversation.may_ask && WATCHED.include?(owner)
      end

      def install
        WATCHED.each { |owner| owner.singleton_class.prepend(Watch) }
      end
    end
  end
end
