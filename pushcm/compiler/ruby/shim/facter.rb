# frozen_string_literal: true

# Answers from the node's facts. Nothing is measured on the controller.
module Facter
  Fact = Struct.new(:name, :value)

  # A fact that is missing only because Ruby would have measured it is an error, not nil.
  module Checked
    def default(name = nil)
      Pushcm.ask('check_fact', name) if name.is_a?(String)
    end
  end

  class << self
    def to_hash
      @facts ||= deep_freeze(Pushcm.ask('facts').extend(Checked))
    end

    def facts?(hash)
      hash.equal?(@facts)
    end

    def value(name)
      name.to_s.downcase.split('.').reduce(to_hash) { |found, key| found[key] if found.is_a?(Hash) }
    end

    def fact(name)
      found = value(name)
      Fact.new(name, found) unless found.nil?
    end
    alias [] fact

    def version
      value(:facterversion)
    end

    private

    def deep_freeze(value)
      value.each { |item| deep_freeze(item) } if value.is_a?(Enumerable)
      value.freeze
    end
  end
end
